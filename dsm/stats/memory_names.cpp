#include "stats/memory_names.hpp"

#include "multiedge/virtual_time.hpp"
#include "stats/time_account.hpp"

namespace edgedsm {

MemoryNames::MemoryNames(multiedge::Job& job, multiedge::Feed feed, const ProgramView& view,
                         std::uintptr_t load_address)
    : feed_(job, feed), symbols_(load_address) {
  const Bytes heap = view.heap();
  const auto heap_start = reinterpret_cast<std::uintptr_t>(heap.data());
  named_ranges_[heap_start + heap.size()] = heap_start;
  const multiedge::virtual_time::Unclocked unclocked;
  symbols_.for_each_variable([&](std::uintptr_t address, std::size_t bytes, std::string_view text) {
    if (!view.locate(address)) return;
    named_ranges_[address + bytes] = address;
    if (job.self() != NodeId{0}) return;
    name({.kind = SharingRecord::Kind::symbol, .address = address, .size = bytes}, text);
  });
}

void MemoryNames::allocated(const void* block, std::size_t bytes, const char* given) {
  // A copy, since the name may be in shared memory, and no fault may come under the feed's mutex.
  std::string text = given != nullptr ? given : "";
  const multiedge::virtual_time::Unclocked unclocked;
  if (text.empty()) text = symbols_.caller().place;
  name({.kind = SharingRecord::Kind::allocation,
        .address = reinterpret_cast<std::uintptr_t>(block),
        .size = bytes,
        .value = clock_ns(CLOCK_REALTIME)},
       text);
}

void MemoryNames::malloced(const void* block, std::size_t bytes) {
  const multiedge::virtual_time::Unclocked unclocked;
  const Symbols::Site site = symbols_.caller();
  const std::string text =
      site.function.empty() ? site.place : site.function + " (" + site.place + ")";
  // A loop gets the same small block again and again, which needs no record each time.
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  const std::size_t hash = std::hash<std::string>()(text) ^ address ^ bytes << 48;
  if (bytes < 4096 && named_[address / 16 % named_.size()].exchange(hash) == hash) return;
  allocated(block, bytes, text.c_str());
}

bool MemoryNames::has_name(std::uintptr_t object) const {
  const auto range = named_ranges_.upper_bound(object);
  return range != named_ranges_.end() && range->second <= object;
}

void MemoryNames::used(std::uintptr_t object) {
  std::atomic<std::uintptr_t>& slot = told_[object / sizeof(long) % told_.size()];
  if (slot.load(std::memory_order_relaxed) == object) return;
  slot.store(object, std::memory_order_relaxed);
  const multiedge::virtual_time::Unclocked unclocked;
  name({.kind = SharingRecord::Kind::use, .address = object}, symbols_.caller("").place);
}

void MemoryNames::end_timed_part() {
  feed_.add(
      SharingRecord{.kind = SharingRecord::Kind::complete, .value = clock_ns(CLOCK_REALTIME)});
}

void MemoryNames::name(SharingRecord record, std::string_view text) {
  constexpr std::size_t max_name_bytes = 200;
  text = text.substr(0, max_name_bytes);
  record.tail_bytes = static_cast<std::uint32_t>(text.size());
  feed_.add(record, as_bytes(std::span(text)));
}

}  // namespace edgedsm

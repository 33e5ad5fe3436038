#include "profile/page_use.hpp"

#include <algorithm>
#include <bit>
#include <set>

namespace edgedsm::command {
namespace {

constexpr std::size_t max_ranges = 8;

}  // namespace

PageClass PageUse::classify() const {
  if (nodes == 1) return PageClass::own;
  if (writers.empty()) return PageClass::read_only;
  if (writers.size() == 1) return PageClass::producer_consumer;
  std::size_t changed_bytes = 0;
  std::size_t contended_bytes = 0;
  for (std::size_t at = 0; at < bytes / 8; ++at) {
    std::uint8_t once = 0;
    std::uint8_t twice = 0;
    for (const Writer& writer : writers) {
      const auto bits = static_cast<std::uint8_t>(writer.changes[at]);
      twice |= once & bits;
      once |= bits;
    }
    changed_bytes += std::popcount(once);
    contended_bytes += std::popcount(twice);
  }
  if (2 * contended_bytes >= changed_bytes) return kind_of_true_sharing();
  std::uint64_t communicating = 0;
  for (const FirstRead& read : first_reads) communicating += communicates(read) ? read.visits : 0;
  return 2 * communicating >= reading_visits + writing_visits ? PageClass::truly_shared
                                                              : PageClass::falsely_shared;
}

PageClass PageUse::classify(const Part& part) const {
  std::size_t changed_bytes = 0;
  std::size_t contended_bytes = 0;
  for (std::size_t byte = 0; byte < bytes; ++byte) {
    if (!part[byte]) continue;
    changed_bytes +=
        std::ranges::any_of(writers, [&](const Writer& writer) { return writer.changed(byte); })
            ? 1
            : 0;
    contended_bytes += is_contended(byte) ? 1 : 0;
  }
  return contended_bytes != 0 && 2 * contended_bytes >= changed_bytes ? kind_of_true_sharing()
                                                                      : PageClass::falsely_shared;
}

bool PageUse::is_contended(std::size_t byte) const {
  return std::ranges::count_if(writers,
                               [&](const Writer& writer) { return writer.changed(byte); }) > 1;
}

bool PageUse::communicates(const FirstRead& read) const {
  return std::ranges::any_of(writers, [&](const Writer& writer) {
    return writer.node != read.node && writer.changed(read.byte);
  });
}

PageClass PageUse::kind_of_true_sharing() const {
  return writing_visits >= 3 * reading_visits ? PageClass::migratory : PageClass::truly_shared;
}

SharingReport::TrulySharedPage PageUse::shared_bytes(const Part& part,
                                                     const AddressNames& names) const {
  std::set<std::size_t> users;
  Part shared(bytes);
  for (const FirstRead& read : first_reads) {
    // One visit may be no more than a look at the results.
    if (!part[read.byte] || read.visits < 2 || !communicates(read)) continue;
    shared[read.byte] = true;
    users.insert(read.node);
  }
  // As two writers, the shared bytes and the other changed ones end each other's ranges.
  PageUse split{.address = address,
                .bytes = bytes,
                .writers = {{0, std::string(bytes / 8, '\0')}, {1, std::string(bytes / 8, '\0')}}};
  for (std::size_t byte = 0; byte < bytes; ++byte) {
    const bool counts = part[byte] && (shared[byte] || is_contended(byte));
    for (const Writer& writer : writers) {
      if (!writer.changed(byte)) continue;
      char& bits = split.writers[counts ? 0 : 1].changes[byte / 8];
      bits = static_cast<char>(bits | 1 << byte % 8);
      if (counts) users.insert(writer.node);
    }
  }
  std::vector<SharingReport::Writer> sides = split.ranges(names);
  if (sides.empty() || sides.front().node != 0) return {.address = address};
  SharingReport::Writer& found = sides.front();
  return {.address = address,
          .nodes = {users.begin(), users.end()},
          .ranges = std::move(found.ranges),
          .more_ranges = found.more_ranges};
}

std::vector<SharingReport::Writer> PageUse::ranges(const AddressNames& names) const {
  std::vector<SharingReport::Writer> found;
  for (const Writer& writer : writers) {
    SharingReport::Writer shown{.node = writer.node};
    const NamedBlock* open_in = nullptr;
    for (std::size_t byte = 0; byte < bytes; ++byte) {
      if (!writer.changed(byte) || is_contended(byte)) {
        const auto changed = [&](const Writer& other) { return other.changed(byte); };
        if (std::ranges::any_of(writers, changed)) open_in = nullptr;
        continue;
      }
      const NamedBlock& block = names.at(address + byte);
      const std::uint64_t offset = block.bytes != 0 ? address + byte - block.address : byte;
      if (open_in != &block) shown.ranges.push_back({block.name, offset, offset});
      shown.ranges.back().last = offset;
      open_in = &block;
    }
    shown.more_ranges = shown.ranges.size() - std::min(shown.ranges.size(), max_ranges);
    shown.ranges.resize(shown.ranges.size() - shown.more_ranges);
    if (!shown.ranges.empty()) found.push_back(std::move(shown));
  }
  std::ranges::sort(found, {}, &SharingReport::Writer::node);
  return found;
}

}  // namespace edgedsm::command

#include "stats/sharing_tracker.hpp"

#include <algorithm>
#include <cstring>

#include "coherence/diffs/encoding.hpp"
#include "stats/time_account.hpp"

namespace edgedsm {
namespace {

using RecordKind = SharingRecord::Kind;

struct Fault {
  Page page;
  Access wanted;
};
/// The fault that the protocol is serving for this thread. Its page opens in the same step in which
/// the protocol allows it, since another node may want it back at once.
[[gnu::tls_model("initial-exec")]] constinit thread_local Fault pending_fault{};

}  // namespace

SharingTracker::SharingTracker(multiedge::Job& job, NodeMemory& memory, const ProgramView& view,
                               std::uintptr_t load_address, Waiter& waiter)
    : memory_(memory),
      view_(view),
      mutex_(waiter),
      names_(job, multiedge::Feed::sharing, view, load_address),
      pages_(memory.pages()),
      changes_(memory.pages() * memory.page_bytes() / 8),
      listed_(memory.pages()),
      twins_(memory.pages() * memory.page_bytes()) {}

void SharingTracker::set_access(PageRun run, Access access) {
  const std::scoped_lock lock(mutex_);
  {
    RunJoiner lowered([&](PageRun part) { memory_.set_access(part, access); });
    for (const Page page : run) {
      if (memory_.access(page) > access) lowered.add(page);
    }
  }
  for (const Page page : run) {
    Use& use = pages_[page];
    if (use.allowed == access) continue;
    use.allowed = access;
    if (access != Access::write) drop_twin(page);
    if (access == Access::none) use.used = Access::none;
  }
  const auto [page, wanted] = pending_fault;
  if (wanted != Access::none && wanted <= access && page >= run.begin() && page < run.end()) {
    open(page, wanted);
  }
}

bool SharingTracker::admit(const void* address, Page page, Access wanted) {
  const std::scoped_lock lock(mutex_);
  pending_fault = {};
  if (memory_.access(page) >= wanted) return false;
  if (wanted == Access::read && pages_[page].used == Access::none) {
    charge(RecordKind::first_read, reinterpret_cast<std::uintptr_t>(address), 0);
  }
  if (pages_[page].allowed < wanted) {
    pending_fault = {page, wanted};
    return false;
  }
  open(page, wanted);
  return true;
}

void SharingTracker::open(Page page, Access wanted) {
  pending_fault = {};
  Use& use = pages_[page];
  if (!std::exchange(use.listed, true)) listed_[listed_count_++] = page;
  if (timed_) {
    if (use.used == Access::none) ++use.visits;
    if (wanted == Access::write && use.used != Access::write) ++use.writing_visits;
    use.used = std::max(use.used, wanted);
    if (wanted == Access::write && !std::exchange(use.has_twin, true)) {
      std::ranges::copy(data({page, 1}), twins_.bytes().data() + index(page) * page_bytes());
    }
  }
  memory_.set_access({page, 1},
                     std::max(memory_.access(page), timed_ ? wanted : use.allowed.load()));
}

std::span<std::uint8_t> SharingTracker::changes_of(Page page) const {
  return {&changes_[index(page) * page_bytes() / 8], page_bytes() / 8};
}

void SharingTracker::note_changes(Page page, std::size_t offset, std::size_t bytes) {
  const std::byte* now = data({page, 1}).data();
  const std::byte* twin = twins_.bytes().data() + index(page) * page_bytes();
  const std::span<std::uint8_t> changes = changes_of(page);
  for (std::size_t at = offset; at < offset + bytes; ++at) {
    if (now[at] != twin[at]) changes[at / 8] |= 1U << at % 8;
  }
}

void SharingTracker::drop_twin(Page page) {
  if (std::exchange(pages_[page].has_twin, false)) note_changes(page, 0, page_bytes());
}

void SharingTracker::apply_diff(Page page, ConstBytes diff, bool exclusive) {
  const std::scoped_lock lock(mutex_);
  if (pages_[page].has_twin) {
    note_changes(page, 0, page_bytes());
    diff::apply(diff, twins_.bytes().data() + index(page) * page_bytes(), true);
  }
  memory_.apply_diff(page, diff, exclusive);
}

void SharingTracker::charge(RecordKind kind, std::uintptr_t address, std::int64_t ns) {
  if (timed_) feed_.add(SharingRecord{.kind = kind, .address = address, .value = ns});
}

void SharingTracker::close_all() {
  std::ranges::sort(listed());
  {
    RunJoiner closed([&](PageRun run) { memory_.set_access(run, Access::none); });
    for (const Page page : listed()) closed.add(page);
  }
  for (const Page page : listed()) {
    drop_twin(page);
    pages_[page].used = Access::none;
  }
}

void SharingTracker::begin(bool afresh) {
  const std::scoped_lock lock(mutex_);
  close_all();
  timed_ = true;
  if (!afresh) return;
  for (const Page page : listed()) pages_[page].visits = pages_[page].writing_visits = 0;
  changes_.clear();
  feed_.add(SharingRecord{.kind = RecordKind::reset});
}

void SharingTracker::end() {
  const std::scoped_lock lock(mutex_);
  if (!timed_.exchange(false)) return;
  ended_ns_ = clock_ns(CLOCK_REALTIME);
  for (const Page page : listed()) drop_twin(page);
}

void SharingTracker::finish() {
  end();
  const std::scoped_lock lock(mutex_);
  if (std::exchange(finished_, true)) return;
  for (const Page page : listed()) {
    const Use& use = pages_[page];
    if (use.visits == 0) continue;
    const ConstBytes changes = use.writing_visits != 0 ? as_bytes(changes_of(page)) : ConstBytes();
    feed_.add(SharingRecord{.kind = RecordKind::page,
                            .tail_bytes = static_cast<std::uint32_t>(changes.size()),
                            .address = view_.address_of(page),
                            .size = page_bytes(),
                            .value = use.writing_visits,
                            .reads = use.visits - use.writing_visits},
              changes);
  }
  feed_.add(SharingRecord{.kind = RecordKind::complete, .value = ended_ns_});
  feed_.flush();
}

}  // namespace edgedsm

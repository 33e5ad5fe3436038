#include "heap/ledger.hpp"

#include "base/bytes.hpp"
#include "base/program_view.hpp"

namespace edgedsm {
namespace {

/// Each page may have had nodes of every kind in the maps, and their pools grow by doubling.
std::size_t room_for(PageRun range) { return 16384 + std::size_t{512} * range.count; }

}  // namespace

Ledger::Ledger(PageRun range, const Tuning& tuning, std::size_t page_bytes)
    : origin_(range.first),
      limit_(round_up(tuning.heap_bytes, page_bytes) / page_bytes),
      renewal_pages_(tuning.renewal_pages),
      most_renewal_pages_(tuning.most_renewal_pages),
      room_(room_for(range)),
      unused_room_(room_.bytes().data(), room_.bytes().size(), std::pmr::null_memory_resource()) {
  fresh_.add(range);
}

std::optional<PageRun> Ledger::allocate(Entry wanted, std::size_t alignment) {
  const std::uint32_t count = wanted.holding.run.count;
  if (in_use_ + count > limit_) return std::nullopt;
  const std::optional<PageRun> grant = fresh_.take(count, alignment, origin_);
  if (!grant) return std::nullopt;
  wanted.holding.run = *grant;
  blocks_.emplace(grant->first, wanted);
  in_use_ += count;
  return grant;
}

const Ledger::Entry* Ledger::find(Page page) const {
  const auto after = blocks_.upper_bound(page);
  if (after == blocks_.begin()) return nullptr;
  const Entry& entry = std::prev(after)->second;
  return page < entry.holding.run.end() ? &entry : nullptr;
}

void Ledger::free(PageRun part) {
  const Entry entry = *find(part.first);
  const PageRun whole = entry.holding.run;
  invariant(part.end() <= whole.end(), "what is freed lies in one block");
  blocks_.erase(whole.first);
  for (const PageRun rest :
       {run_between(whole.first, part.first), run_between(part.end(), whole.end())}) {
    if (rest.count == 0) continue;
    blocks_[rest.first] = {{rest}, entry.name, rest.end() == whole.end() ? entry.spare_bytes : 0};
  }
  in_use_ -= part.count;
  freed_.add(part);
}

FreedRuns Ledger::begin_renewal() {
  FreedRuns freed{};
  for (std::size_t room = most_renewal_pages_;
       room != 0 && freed_.pages() != 0 && freed.count < freed.runs.size();) {
    const PageRun run = freed.runs[freed.count++] = freed_.take_lowest(room);
    room -= run.count;
    renewing_ += run.count;
  }
  return freed;
}

void Ledger::end_renewal(const FreedRuns& freed) {
  for (const PageRun run : freed.all()) {
    fresh_.add(run);
    renewing_ -= run.count;
  }
}

}  // namespace edgedsm

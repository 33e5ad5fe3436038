#include "protocol/lrc/read_ahead.hpp"

#include <algorithm>
#include <cstdlib>

namespace edgedsm::lrc {
namespace {

constexpr std::int64_t max_stride = 1024;
/// A stream outlives an invalidation if it had one of this many latest faults.
constexpr std::uint32_t recent_faults = 8;
constexpr std::uint8_t history_credit = 8;
/// A page is hot if it is missed within this many invalidating acquires of its own.
constexpr std::uint16_t hot_within = 2;
constexpr std::uint8_t full_heat = 3;

}  // namespace

void Plan::sort() {
  std::sort(pages_.begin(), pages_.begin() + count_);
  count_ = std::unique(pages_.begin(), pages_.begin() + count_) - pages_.begin();
}

ReadAhead::ReadAhead(Node& node)
    : node_(node),
      window_limit_(
          std::max<std::size_t>(1, node.settings.read_ahead * 4096 / node.memory.page_bytes())) {}

Stream ReadAhead::observe(Page page, Access wanted) {
  ++faults_;
  Stream& known = slot(page, wanted);
  if (known.length != 0 && known.next == page && known.wanted == wanted &&
      (known.age == age_ || faults_ - known.fault_number <= recent_faults)) {
    return std::exchange(known, Stream{});
  }
  const std::int32_t stride = find_stride(page);
  strays_[stray_count_++ % strays_.size()] = page;
  return {.next = page,
          .stride = stride != 0 ? stride : 1,
          .length = stride != 0 ? 2U : 0U,
          .wanted = wanted};
}

std::int32_t ReadAhead::find_stride(Page page) const {
  for (std::size_t back = 1; back <= std::min(stray_count_, strays_.size()); ++back) {
    const Page before = strays_[(stray_count_ - back) % strays_.size()];
    const std::int64_t stride = page - before;
    if (stride != 0 && std::abs(stride) <= max_stride &&
        std::ranges::count(strays_, before + -stride) != 0) {
      return static_cast<std::int32_t>(stride);
    }
  }
  return 0;
}

std::uint32_t ReadAhead::claim(const Stream& stream) const {
  return stream.stride == 1 ? std::clamp<std::uint32_t>(stream.length / 8, 1, window_limit_) : 1;
}

void ReadAhead::plan(const Stream& stream, Plan& plan) {
  const std::uint32_t window = std::clamp<std::uint32_t>(2 * stream.length, 1, window_limit_);
  auto at = static_cast<std::int64_t>(index(stream.next));
  const bool at_home = node_.is_home(stream.next);
  for (std::uint32_t step = 0; step < window && inside(at); ++step, at += stream.stride) {
    const Page page = page_at(at);
    if (!node_.homes.known(page)) break;
    if (node_.is_home(page) != at_home) continue;
    plan.add(page);
    if (!at_home && node_.pages[page].state == State::untracked) {
      node_.pages[page].credit = history_credit;
    }
  }
  if (node_.settings.history) {
    add_history(stream, plan);
    if (!at_home && node_.pages[stream.next].state == State::untracked)
      add_hot_pages(stream.next, plan);
  }
  plan.sort();
}

bool ReadAhead::is_expected(const PageState& page) const {
  // Of the pages that a lock took away, only those that were not wanted again before a barrier.
  return page.expected && page.state == State::untracked &&
         (page.invalidated_at == 0 ||
          static_cast<std::uint16_t>(age_ - page.invalidated_at) > age_ - barrier_age_);
}

void ReadAhead::add_history(const Stream& stream, Plan& plan) {
  const PageState& faulting = node_.pages[stream.next];
  // A miss follows the pages that the last barrier took away, and a write those written before.
  const bool miss = is_expected(faulting);
  const bool rewrite = stream.wanted == Access::write && faulting.written;
  if (!miss && !rewrite) return;
  const auto reach =
      static_cast<std::int64_t>(Plan::history_reach * 4096 / node_.memory.page_bytes());
  const auto centre = static_cast<std::int64_t>(index(stream.next));
  for (std::int64_t at = centre - reach; at < centre + reach; ++at) {
    if (!inside(at) || at == centre) continue;
    PageState& state = node_.pages[page_at(at)];
    if (miss && is_expected(state) && state.credit != 0 &&
        (stream.wanted == Access::read || state.written)) {
      --state.credit;
      plan.add(page_at(at));
    } else if (rewrite && state.written && state.state == State::clean) {
      plan.add(page_at(at));
    }
  }
}

void ReadAhead::note_invalidation(Page page, bool at_barrier) {
  PageState& state = node_.pages[page];
  state.expected = state.credit != 0;
  state.invalidated_at = at_barrier ? 0 : static_cast<std::uint16_t>(age_);
  if (!at_barrier && state.heat != 0 && hot_count_ < hot_.size()) hot_[hot_count_++] = page;
}

void ReadAhead::add_hot_pages(Page missed, Plan& plan) {
  const std::optional<NodeId> home = node_.homes.known(missed);
  const auto taken = std::ranges::remove_if(std::span(hot_).first(hot_count_), [&](Page page) {
    PageState& state = node_.pages[page];
    if (state.state != State::untracked || state.heat == 0 || node_.is_home(page)) return true;
    if (node_.homes.known(page) != home) return false;
    --state.heat;
    plan.add(page);
    return true;
  });
  hot_count_ -= taken.size();
  if (is_hot_miss(missed)) node_.pages[missed].heat = full_heat;
}

bool ReadAhead::is_hot_miss(Page page) const {
  const PageState& state = node_.pages[page];
  return state.state == State::untracked && !node_.is_home(page) && state.invalidated_at != 0 &&
         static_cast<std::uint16_t>(age_ - state.invalidated_at) <= hot_within;
}

void ReadAhead::follow(Stream stream) {
  auto at = static_cast<std::int64_t>(index(stream.next));
  // Pages that were open already do not count as covered, or a lone miss would start a long stream.
  const std::uint32_t window = std::clamp<std::uint32_t>(2 * stream.length, 1, window_limit_);
  std::uint32_t steps = 0;
  while (steps < window + Plan::history_reach && inside(at) &&
         node_.memory.access(page_at(at)) >= stream.wanted) {
    at += stream.stride;
    ++steps;
  }
  if (!inside(at) || (stream.length == 0 && steps > 1)) return;
  stream.next = page_at(at);
  stream.length = std::min<std::uint32_t>(stream.length + std::min(steps, window), 1 << 20);
  stream.age = age_;
  stream.fault_number = faults_;
  slot(stream.next, stream.wanted) = stream;
}

}  // namespace edgedsm::lrc

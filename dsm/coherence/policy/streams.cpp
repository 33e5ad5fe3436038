#include "coherence/policy/streams.hpp"

namespace edgedsm::policy {
namespace {

constexpr std::int64_t max_stride = 1024;
/// A stream outlives an invalidation if it had one of this many latest faults.
constexpr std::uint32_t recent_faults = 8;
/// From this window on, a stream's pages are asked for before it runs out of them.
constexpr std::uint32_t least_early_window = 4;

constexpr std::uint32_t widest_step = 32;

}  // namespace

Streams::Streams(const PageView& pages, const Tuning& tuning, const History& history, const Borrowing& borrowing)
    : pages_(pages), tuning_(tuning), history_(history), borrowing_(borrowing), streams_(tuning.streams) {}

std::optional<Page> Streams::step_of(const Stream& stream, std::uint32_t steps) const {
  const Page page = stream.next + std::int64_t{stream.stride} * steps;
  return index(page) < pages_.count() ? std::optional(page) : std::nullopt;
}

Streams::Stream Streams::stream_of(Page page, Access wanted) const {
  const Stream& known = slot(page, wanted);
  if (known.length != 0 && known.next == page && known.wanted == wanted &&
      (known.age == history_.age() || faults_ - known.fault_number <= recent_faults)) {
    return known;
  }
  const std::int32_t stride = find_stride(page);
  return {.next = page,
          .stride = stride != 0 ? stride : 1,
          .length = stride != 0 ? 2U : 0U,
          .wanted = wanted};
}

std::int32_t Streams::find_stride(Page page) const {
  const auto& [strays, count] = own_strays();
  for (std::size_t back = 1; back <= std::min(count, strays.size()); ++back) {
    const Page before = strays[(count - back) % strays.size()];
    const std::int64_t stride = page - before;
    if (stride != 0 && std::abs(stride) <= max_stride &&
        std::ranges::count(strays, before + -stride) != 0) {
      return static_cast<std::int32_t>(stride);
    }
  }
  return 0;
}

std::uint32_t Streams::claim(Page page, Access wanted) const {
  const Stream stream = stream_of(page, wanted);
  return stream.stride == 1
             ? std::clamp<std::uint32_t>(stream.length / 8, 1, tuning_.read_ahead_pages)
             : 1;
}

Intent Streams::intent_at(const Stream& stream, std::uint32_t steps, Page page) const {
  const Intent usual = borrowing_.intent_for(page);
  if (stream.wanted != Access::write || usual == Intent::borrow) return usual;
  // A blind guess that is wrong costs the peers their copies, so it is kept to a short way past
  // the end of a long stream.
  if (tuning_.cheap_pages && history_.was_opened_in_vain(page)) return Intent::read;
  return tuning_.cheap_pages && steps < stream.length / 8 ? Intent::write_blind
                                                          : history_.write_intent(page);
}

std::uint32_t Streams::window_of(const Stream& stream) const {
  std::size_t most = tuning_.read_ahead_pages;
  if (tuning_.background_fetch) {
    // Two windows are under way at once. And every stream ends in pages that nobody needed, so the
    // more streams take turns, the less far each may run ahead.
    const std::size_t streams = stream.fault_number != 0 ? faults_ - stream.fault_number : 1;
    most = std::min((most + 1) / 2, std::max<std::size_t>(least_early_window, 16 * most / streams));
  }
  return std::clamp<std::uint32_t>(stream.ahead != 0 ? stream.length : 2 * stream.length, 1, most);
}

PageRun Streams::shared_run_at(Page page, std::int32_t stride) const {
  const auto most = std::min<std::uint32_t>(std::abs(stride), widest_step);
  const auto shared = [&](Page other) {
    return index(other) < pages_.count() && pages_.state(other) == State::home_shared;
  };
  PageRun run{page, 1};
  while (run.count < most && shared(run.end())) ++run.count;
  while (run.count < most && shared(run.first + -1)) run = {run.first + -1, run.count + 1};
  // With no edge in sight, the neighbours say nothing about this stream.
  return run.count < most ? run : PageRun{page, 1};
}

void Streams::on_fault(Page page, Access wanted, Plan& plan) {
  ++faults_;
  const Stream stream = stream_of(page, wanted);
  if (stream.fault_number != 0) {
    slot(page, wanted) = {};
  } else if (is_arriving(pages_.state(page))) {
    return;  // the program has caught up with a guess
  } else {
    auto& [strays, count] = own_strays();
    strays[count++ % strays.size()] = page;
  }

  const bool home = at_home(pages_.state(page));
  // A home that writes down the columns of a matrix will come to the next ones too. A run of pages
  // opens in one system call, so each step takes all of its row that peers have read.
  const bool wide = tuning_.cheap_pages && home && wanted == Access::write && stream.length >= 8;
  const PageRun row = wide ? shared_run_at(page, stream.stride) : PageRun{page, 1};
  const std::uint32_t window =
      std::max(window_of(stream) / row.count, std::min(window_of(stream), 4U));
  // One page of the window stays closed. Its fault asks for the next window while the program
  // still has the rest of this one to work on.
  const bool early = tuning_.background_fetch && !home && window >= least_early_window;
  const std::uint32_t first_marker = stream.ahead != 0 ? stream.ahead : window / 2;
  std::uint32_t marker = 0;
  std::uint32_t steps = stream.ahead;
  for (; steps < stream.ahead + window; ++steps) {
    const std::optional<Page> next = step_of(stream, steps);
    if (!next || !pages_.home(*next)) break;
    const State state = pages_.state(*next);
    if (at_home(state) != home) continue;
    const bool marks = early && marker == 0 && steps >= first_marker && is_absent(state);
    if (marks) marker = steps;
    const Intent intent = intent_at(stream, steps, *next);
    plan.add(*next, !marks ? intent : intent == Intent::borrow ? Intent::borrow_hidden : Intent::hide);
    for (const Page beside : PageRun{*next + (row.first - page), row.count}) {
      if (beside != *next && index(beside) < pages_.count())
        plan.add(beside, intent_at(stream, steps, beside));
    }
  }
  if (marker != 0) return advance(stream, marker, steps - marker);

  const std::uint32_t planned = steps;
  for (; steps < planned + tuning_.history_reach_pages; ++steps) {
    const std::optional<Page> next = step_of(stream, steps);
    if (!next || pages_.access(*next) < wanted) break;
  }
  // A lone miss before pages that are open already is no sign of a stream.
  if (stream.length != 0 || steps == 1) advance(stream, steps, 0);
}

void Streams::advance(Stream stream, std::uint32_t steps, std::uint32_t ahead) {
  const std::optional<Page> next = step_of(stream, steps);
  if (!next) return;
  const auto gain = std::min<std::size_t>({steps, 2 * stream.length + 1, tuning_.read_ahead_pages});
  stream.next = *next;
  stream.length = std::min<std::uint32_t>(stream.length + gain, 1 << 20);
  stream.ahead = ahead;
  stream.age = history_.age();
  stream.fault_number = faults_;
  slot(stream.next, stream.wanted) = stream;
}

}  // namespace edgedsm::policy

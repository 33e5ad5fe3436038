#include "coherence/policy/streams.hpp"

#include <bit>
#include <cmath>

namespace edgedsm::policy {
namespace {

constexpr std::int64_t most_stride_pages = 4096;
/// A stream outlives an invalidation if it had one of this many latest faults.
constexpr std::uint32_t recent_faults = 8;
/// From this window on, a stream's rows are asked for before it runs out of them.
constexpr std::uint32_t least_early_window = 4;
/// A stream that faults within so many bytes of a page's edge fills its pages.
constexpr std::int64_t edge_bytes = 64;
/// A shorter stream of writes soon runs into pages that other nodes write too.
constexpr std::size_t least_borrowed_pages = 3;
/// A strided stream that has grown wider opens whole runs of up to so many pages at their home.
constexpr std::uint32_t widest_row = 32;
/// A stream of this length opens even pages that have been opened in vain before.
constexpr std::size_t long_stream_pages = 16;
/// A stream is one of many if more faults than these come between two of its own.
constexpr std::uint32_t few_streams = 32;

}  // namespace

Streams::Streams(const PageView& pages, const Tuning& tuning, const History& history,
                 Borrowing& borrowing)
    : pages_(pages),
      tuning_(tuning),
      history_(history),
      borrowing_(borrowing),
      streams_(tuning.streams) {}

std::optional<Page> Streams::page_of(Offset offset) const {
  const bool exists = offset >= 0 && std::cmp_less(offset / page_bytes(), pages_.count());
  return exists ? std::optional(page_at(offset / page_bytes())) : std::nullopt;
}

bool Streams::is_alive(const Stream& stream, Access wanted) const {
  return stream.width != 0 && stream.wanted == wanted &&
         (stream.age == history_.age() || faults_ - stream.fault_number <= recent_faults);
}

Streams::Stream& Streams::slot(Page next, Access wanted) const {
  const std::uint64_t key = index(next) * 2 + (wanted == Access::write ? 1 : 0);
  return streams_[key * 0x9e3779b97f4a7c15 >> 40 & (streams_.size() - 1)];
}

Streams::Stream* Streams::expecting(Page page, Access wanted) const {
  Stream& known = slot(page, wanted);
  // A lone fault in an earlier epoch was another loop's.
  if (known.fault_number == known.name && is_before_barrier(known.name)) return nullptr;
  return is_alive(known, wanted) && page_of(known.start_of(known.next)) == page ? &known : nullptr;
}

std::uint32_t Streams::claim(Page page, Access wanted) const {
  const Stream* const stream = expecting(page, wanted);
  return stream != nullptr && stream->stride > 0
             ? std::clamp<std::uint32_t>(stream->next / 8, 1, tuning_.read_ahead_pages)
             : 1;
}

void Streams::on_fault(Page page, Access wanted, Plan& plan) {
  if (tuning_.read_ahead_pages == 1) return;
  ++faults_;
  Worker& worker = own();
  const auto within = static_cast<Offset>(pages_.fault_offset());
  const Offset offset = static_cast<Offset>(index(page)) * page_bytes() + within;
  Stream* const reader = std::exchange(worker.last_stream, nullptr);
  if (wanted == Access::write && reader != nullptr && worker.last_read == page) {
    reader->writes = true;
    for (Stray& stray : worker.strays) stray.writes = stray.writes || stray.name == reader->name;
    return;
  }
  worker.last_read = page;

  if (Stream* const known = expecting(page, wanted)) {
    Stream stream = std::exchange(*known, {});
    stream.is_dense = std::min(within, page_bytes() - within) <= edge_bytes;
    advance(stream, nullptr, plan);
  } else if (!continue_strided(offset, wanted, plan) && !is_arriving(pages_.state(page))) {
    const Stream stream = begin_at(offset, wanted);
    const auto oldest = std::ranges::min_element(worker.strided, {}, &Stream::fault_number);
    advance(stream, is_strided(stream) ? &*oldest : nullptr, plan);
  }
  if (wanted == Access::write) worker.last_stream = nullptr;
  const std::optional<NodeId> home = pages_.home(page);
  if (home && is_absent(pages_.state(page))) send_postponed(*home, plan);
}

// Faults that barriers lie between are steps of an outer loop, whose pages may not be ready yet.
void Streams::on_barrier() {
  barrier_fault_ = faults_;
  scattered_writes_ = 0;
  for (Postponed& postponed : postponed_) postponed.count = 0;
}

bool Streams::continue_strided(Offset offset, Access wanted, Plan& plan) {
  for (Stream& stream : own().strided) {
    if (!is_alive(stream, wanted) || is_before_barrier(stream.fault_number) ||
        std::cmp_greater(stream.width / page_bytes(), tuning_.read_ahead_pages))
      continue;
    const Offset step = std::abs(stream.stride);
    const Offset column = ((offset - stream.origin) % step + step) % step;
    const Offset row = (offset - column - stream.origin) / stream.stride;
    if (row < 0 || std::cmp_greater(row, stream.end + tuning_.history_reach_pages) ||
        column >= stream.width + page_bytes())
      continue;
    if (row >= stream.next && column < stream.width) {
      stream.next = row;
      advance(stream, &stream, plan);
      return true;
    }
    if (row >= stream.end) continue;
    if (is_arriving(pages_.state(*page_of(offset)))) return true;
    if (column >= stream.width) {
      // The pages beside the rows are often another node's, so the first steps are small.
      const auto most =
          static_cast<Offset>(std::bit_floor<std::size_t>(std::max(column / 8, page_bytes() / 4)));
      stream.growth = std::clamp<Offset>(2 * stream.growth, page_bytes() / 8, most);
      stream.width = std::min((column / stream.growth + 1) * stream.growth, step);
    }
    stream.is_dense = stream.width > 2 * page_bytes();
    stream.fault_number = faults_;
    // A walk down the columns may cross into the next page in any row first.
    const std::size_t enough = plan.steps().size() + tuning_.read_ahead_pages;
    const Offset first = row - std::min<Offset>(row, tuning_.read_ahead_pages / 2);
    for (Offset next = row; next < stream.end && plan.steps().size() < enough; ++next)
      add_row(stream, next, false, false, plan);
    for (Offset next = row - 1; next >= first && plan.steps().size() < enough; --next)
      add_row(stream, next, false, false, plan);
    return true;
  }
  return false;
}

Streams::Stream Streams::begin_at(Offset offset, Access wanted) {
  Worker& worker = own();
  const std::span strays =
      std::span(worker.strays).first(std::min(worker.stray_count, worker.strays.size()));
  const Offset start = offset - offset % page_bytes();
  Stream stream{.origin = start,
                .stride = page_bytes(),
                .instruction = pages_.fault_instruction(),
                .width = 1,
                .name = faults_,
                .wanted = wanted,
                .writes = wanted == Access::write};
  const auto has_stray = [&](Offset place, Offset tolerance) {
    return std::ranges::any_of(strays, [&](const Stray& stray) {
      return stray.wanted == wanted && !is_before_barrier(stray.name) && stray.offset >= place &&
             stray.offset <= place + tolerance;
    });
  };
  if (has_stray(start + page_bytes(), page_bytes() - 1) &&
      has_stray(start + 2 * page_bytes(), page_bytes() - 1)) {
    stream.origin = start + 2 * page_bytes();
    stream.stride = -page_bytes();
    stream.next = stream.end = 2;
  }
  for (std::size_t back = 1; back <= strays.size() && stream.next == 0; ++back) {
    const Stray& before = worker.strays[(worker.stray_count - back) % worker.strays.size()];
    const Offset stride = offset - before.offset;
    if (before.wanted != wanted || before.pages > tuning_.read_ahead_pages ||
        std::abs(stride) <= page_bytes() || std::abs(stride) > most_stride_pages * page_bytes() ||
        !has_stray(before.offset - stride, 0))
      continue;
    // The row before has reached the first byte of its last page, at least.
    const Offset width = (before.pages - 1) * page_bytes() - before.offset % page_bytes() + 1;
    stream.origin = offset - 2 * stride;
    stream.stride = stride;
    stream.instruction = std::ranges::find(strays, stream.origin, &Stray::offset)->instruction;
    stream.width = std::clamp<Offset>(width, 1, std::abs(stride));
    stream.next = stream.end = 2;
    stream.writes = before.writes;
    stream.is_dense = before.is_dense && before.pages > 2;
  }
  worker.strays[worker.stray_count++ % worker.strays.size()] = {
      offset, pages_.fault_instruction(), faults_, 1, wanted, stream.writes};
  if (stream.next != 0 || pages_.state(*page_of(offset)) != State::invalid) return stream;
  for (const bool strided : {true, false}) {
    if (const auto usual = assume_at(offset, {stream.instruction, wanted, strided})) return *usual;
  }
  return stream;
}

std::optional<Streams::Stream> Streams::assume_at(Offset offset, StreamHabits::Key key) {
  const std::optional<StreamHabits::Shape> shape = own().habits.shape_for(key);
  if (!shape) return std::nullopt;
  return Stream{.origin = key.is_strided ? offset : offset - offset % page_bytes(),
                .stride = shape->stride,
                .instruction = key.instruction,
                .width = shape->width,
                .name = faults_,
                .wanted = key.wanted,
                .writes = shape->writes,
                .is_dense = shape->is_dense,
                .is_assumed = true};
}

// A fault costs as much as several pages that go unused, and that balance is best at a window which
// grows with the square root of the length. A stream that several workers follow is far likelier to
// be long, and each of its faults holds them all up, so its window doubles.
std::uint32_t Streams::window_of(const Stream& stream) const {
  const std::size_t row_pages = stream.width / page_bytes() + 1;
  const std::size_t length = (stream.next - std::min(stream.next, stream.foreseen)) * row_pages;
  const auto balanced = static_cast<std::size_t>(3 * std::sqrt(length));
  const std::size_t pages =
      std::min({length + 1, has_company(stream) ? length : std::max(balanced, length / 4),
                tuning_.read_ahead_pages});
  return std::max<std::size_t>(pages / row_pages, 1);
}

bool Streams::count_among_others(const Stream& stream, bool is_confirmed_now) {
  if (!stream.fetches) return false;
  const bool is_new = stream.next == 0;
  if (is_new && ++begun_ == 2 * tuning_.streams) {
    begun_ /= 2;
    continued_ /= 2;
  }
  if (is_confirmed_now && !is_strided(stream) && faults_ - stream.name > few_streams) ++continued_;
  // The first fault of each of many streams of writes comes before any has gone on.
  if (std::exchange(scattered_in_, history_.age()) != history_.age()) scattered_writes_ = 0;
  const bool is_scattered_write =
      is_new && stream.wanted == Access::write && ++scattered_writes_ > few_streams;
  if (!tuning_.background_fetch || is_strided(stream) || tuning_.read_ahead_pages < 8) return false;
  return is_new ? is_scattered_write || 3 * continued_ > begun_ + few_streams
                : faults_ - stream.fault_number > few_streams && stream.fault_number != 0;
}

void Streams::advance(Stream stream, Stream* place, Plan& plan) {
  Worker& worker = own();
  const std::uint32_t row = stream.next;
  if (const std::optional<Page> page = page_of(stream.start_of(row)))
    stream.fetches = stream.fetches || (pages_.access(*page) == Access::none &&
                                        pages_.state(*page) != State::home_alone);
  const std::size_t row_pages = stream.width / page_bytes() + 1;
  const bool is_confirmed_now =
      stream.fault_number == 0
          ? row != 0
          : stream.fault_number == stream.name && !is_strided(stream) && stream.stride > 0;
  const std::uint32_t expected =
      (stream.is_assumed ? row == 0 : is_confirmed_now)
          ? worker.habits.begin(key_of(stream), stream.name, stream.shape(), stream.is_assumed)
          : 0;

  const bool is_one_of_many = count_among_others(stream, is_confirmed_now);
  const bool is_early = stream.end > row;
  std::uint32_t end = std::max(stream.end, row);
  std::uint32_t first_marker = UINT32_MAX;
  std::uint32_t known_rows = std::max(row + 1, stream.foreseen);
  if (!is_one_of_many && expected > row + 2 &&
      (expected - row) * row_pages <= 2 * tuning_.read_ahead_pages) {
    // If the program never comes to the closed row near the end, the next stream asks for less.
    stream.foreseen = end = expected;
    first_marker = expected - 1 - (stream.is_assumed ? 1 + expected / 8 : expected / 16);
    known_rows = first_marker - (stream.is_assumed ? 0 : first_marker / 8);
  } else if (is_one_of_many) {
    // It will be a while until this stream goes on, so its next rows can wait for other streams'.
    // Each node has a piece of each bucket, so the more nodes there are, the sooner it ends.
    const double daring = std::max(4.0 / static_cast<double>(pages_.nodes()), 0.5);
    first_marker = std::max(end, row + 1);
    end = first_marker + std::min<std::size_t>(std::max(daring * std::sqrt(row + 1), row / 8.0) + 1,
                                               tuning_.read_ahead_pages / 8);
    stream.foreseen = 0;
    stream.is_one_of_many = true;
  } else if (row >= stream.foreseen) {
    const std::uint32_t window = window_of(stream);
    if (tuning_.background_fetch && window * row_pages >= least_early_window && window > 1 &&
        (row - stream.foreseen) * row_pages >= 8 * least_early_window)
      first_marker = is_early ? end : end + window / 2;
    end += window;
  }
  worker.habits.note(key_of(stream), stream.name, stream.shape(), known_rows, row != 0);
  for (Stray& stray : worker.strays) {
    if (stray.name == stream.name && !is_strided(stream))
      stray = {stray.offset, stray.instruction, stray.name,     known_rows,
               stray.wanted, stream.writes,     stream.is_dense};
  }

  // Data is often laid out by its owner, so a stream is not trusted to go on at another home until
  // it has once.
  const std::optional<NodeId> home = pages_.home(page_of(stream.start_of(row)).value_or(Page{}));
  stream.changes_home =
      stream.changes_home || pages_.home(page_of(stream.origin).value_or(Page{})) != home;
  std::optional<std::uint32_t> marker;
  std::uint32_t next = std::max(stream.end, row);
  for (; next < end; ++next) {
    const std::optional<Page> page = page_of(stream.start_of(next));
    if (!page || !pages_.home(*page) || !has_room_for_row(stream, plan)) break;
    if (!stream.changes_home && pages_.home(*page) != home) break;
    if (add_row(stream, next, !marker && next >= first_marker, is_one_of_many && next != row, plan))
      marker = next;
    add_rows_beside(stream, next, plan);
  }
  stream.end = next = std::max(next, row + 1);
  if (next < stream.foreseen) stream.foreseen = stream.is_assumed ? next : 0;
  if (!marker) {
    for (; next < stream.end + tuning_.history_reach_pages; ++next) {
      const std::optional<Page> page = page_of(stream.start_of(next));
      if (!page || lacks(*page, stream.wanted)) break;
    }
    // A lone miss before pages that are open already is no sign of a stream.
    if (row == 0 && next != 1) return;
    stream.end = next;
  }
  stream.next = marker.value_or(next);
  stream.age = history_.age();
  stream.fault_number = faults_;
  const std::optional<Page> page = page_of(stream.start_of(stream.next));
  if (place == nullptr && !page) return;
  if (place != nullptr) striding_[(pages_.worker() + 1) % striding_.size()] = &worker;
  worker.last_stream = place != nullptr ? place : &slot(*page, stream.wanted);
  *worker.last_stream = stream;
}

bool Streams::add_row(const Stream& stream, std::uint32_t row, bool marks, bool may_wait,
                      Plan& plan) {
  const std::optional<Page> first = page_of(stream.start_of(row));
  const std::optional<Page> last = page_of(stream.start_of(row) + stream.width - 1);
  if (!first || !last) return false;
  marks = marks && stream.fetches && is_absent(pages_.state(*first));
  PageRun run = run_between(*first, *last + 1);
  if (tuning_.cheap_pages && stream.writes && is_strided(stream) && stream.width > 1)
    run = widened(run, stream);
  for (const Page page : run) {
    const State state = pages_.state(page);
    if (borrowing_.is_just_lent(page)) continue;
    const bool is_read_only = state == State::clean || state == State::home_shared;
    const bool is_unmapped = state == State::home_alone && lacks(page, stream.wanted);
    if (is_absent(state) ? !stream.fetches : !(is_unmapped || (stream.writes && is_read_only)))
      continue;
    const Intent intent = intent_at(stream, row, page);
    const Intent hidden = intent == Intent::borrow ? Intent::borrow_hidden : Intent::hide;
    const Plan::Step step{page, marks && page == *first ? hidden : intent};
    if (may_wait && is_absent(state)) {
      postpone(step, plan);
    } else {
      plan.add(step.page, step.intent);
    }
  }
  return marks;
}

bool Streams::has_room_for_row(const Stream& stream, const Plan& plan) const {
  return plan.steps().size() + stream.width / page_bytes() + 1 + widest_row <= Plan::capacity;
}

void Streams::for_each_beside(const Stream& stream, const auto& visit) const {
  if (!is_strided(stream) || !stream.fetches) return;
  for (const Worker* const worker : striding_) {
    if (worker == nullptr || worker == &own()) continue;
    for (const Stream& other : worker->strided) {
      if (other.stride == stream.stride && other.fetches && is_alive(other, stream.wanted) &&
          !is_before_barrier(other.fault_number))
        visit(other);
    }
  }
}

bool Streams::has_company(const Stream& stream) const {
  bool any = false;
  for_each_beside(stream, [&](const Stream& /*other*/) { any = true; });
  return any;
}

// Workers that divide the rows of an array among them each have a stream through it. Together their
// pieces make long runs, which cost the home far fewer system calls.
void Streams::add_rows_beside(const Stream& stream, std::uint32_t row, Plan& plan) {
  for_each_beside(stream, [&](const Stream& other) {
    const Offset nearest =
        std::lround(static_cast<double>(stream.start_of(row) - other.origin) / stream.stride);
    if (nearest >= other.end &&
        std::cmp_less_equal(nearest, other.end + tuning_.history_reach_pages) &&
        has_room_for_row(other, plan))
      add_row(other, nearest, false, false, plan);
  });
}

// A home that writes down the columns of a matrix will come to the next ones too, and a run of
// pages opens in one system call.
PageRun Streams::widened(PageRun row, const Stream& stream) const {
  const auto most = std::min<std::uint32_t>(std::abs(stream.stride) / page_bytes() + 1, widest_row);
  const auto is_shared = [&](Page page) {
    return index(page) < pages_.count() && pages_.state(page) == State::home_shared;
  };
  PageRun run{row.end() + -1, 1};
  if (!is_shared(run.first)) return row;
  while (run.count < most && is_shared(run.end())) ++run.count;
  while (run.count < most && is_shared(run.first + -1)) run = {run.first + -1, run.count + 1};
  // With no edge in sight, the neighbours say nothing about this stream.
  return run.count < most ? run_between(std::min(run.first, row.first), run.end()) : row;
}

// Each request wakes a thread at both ends, which costs as much as a dozen pages.
void Streams::postpone(Plan::Step step, Plan& plan) {
  const NodeId home = pages_.home(step.page).value_or(pages_.self());
  Postponed& postponed = postponed_[index(home)];
  postponed.steps[postponed.count++] = step;
  if (postponed.count * pages_.nodes() >= 4 * postponed.steps.size() ||
      postponed.count == postponed.steps.size())
    send_postponed(home, plan);
}

void Streams::send_postponed(NodeId home, Plan& plan) {
  Postponed& postponed = postponed_[index(home)];
  for (const auto [page, intent] :
       std::span(postponed.steps).first(std::exchange(postponed.count, 0)))
    plan.add(page, intent);
}

Intent Streams::intent_at(const Stream& stream, std::uint32_t row, Page page) {
  const State state = pages_.state(page);
  const std::size_t length =
      std::max(stream.next, stream.foreseen) * (stream.width / page_bytes() + 1);
  const bool fills_pages =
      stream.is_one_of_many ? length != 0 : stream.is_dense && length >= least_borrowed_pages;
  if (stream.writes && fills_pages && state == State::invalid) borrowing_.try_loans(page);
  const Intent usual = borrowing_.intent_for(page);
  if (!stream.writes || usual == Intent::borrow) return usual;
  if (state == State::lent) return Intent::borrow;
  // A blind guess that is wrong costs the peers their copies, so it is kept to a short way past
  // the end of a long stream.
  if (tuning_.cheap_pages && history_.was_opened_in_vain(page))
    return length < long_stream_pages ? Intent::read : Intent::write;
  return tuning_.cheap_pages && row < stream.next + stream.next / 4 ? Intent::write_blind
                                                                    : history_.write_intent(page);
}

}  // namespace edgedsm::policy

// Walks back from the end of the timed part. Wherever a thread had waited, the walk goes over to
// the thread that ended the wait.
#include "virtual/critical_path.hpp"

#include <algorithm>
#include <ranges>
#include <vector>

#include "virtual/journal.hpp"

namespace multiedge::virtual_time {
namespace {

using Label = std::pair<Work, std::uintptr_t>;
constexpr Label protocol_label{Work::protocol, 0};

/// One thread's entries.
class History {
 public:
  void add(const Chunk& chunk) {
    chunks_.push_back(&chunk);
    size_ += chunk.count;
  }
  std::size_t size() const { return size_; }
  const Entry& operator[](std::size_t at) const {
    return chunks_[at / per_chunk]->entries[at % per_chunk];
  }
  /// How many entries there are up to `time`.
  std::size_t count_until(Time time) const {
    const auto numbers = std::views::iota(std::size_t{0}, size_);
    return static_cast<std::size_t>(
        std::ranges::partition_point(numbers,
                                     [&](std::size_t at) { return (*this)[at].at <= time; }) -
        numbers.begin());
  }
  /// What the thread was doing after its first `count` entries. Nothing for a thread that never
  /// says, such as a service thread.
  std::optional<Label> label_after(std::size_t count) const {
    while (labelled && count-- > 0) {
      const Entry& entry = (*this)[count];
      if (entry.kind == Entry::Kind::work)
        return Label{static_cast<Work>(entry.detail), entry.value};
    }
    return std::nullopt;
  }

  bool labelled = false;

 private:
  static constexpr std::size_t per_chunk = std::tuple_size_v<decltype(Chunk::entries)>;
  std::vector<const Chunk*> chunks_;
  std::size_t size_ = 0;
};

struct TimedPart {
  Time from;
  Time to;
  /// The thread that ended it.
  std::uint32_t thread;
};

class Walk {
 public:
  Walk(const std::vector<History>& histories, TimedPart part, CriticalPath& path)
      : histories_(histories), from_(part.from), now_(part.to), thread_(part.thread), path_(path) {}

  void run() {
    while (now_ > from_ && follow_thread()) {
    }
    book(from_, waited_for_);
  }

 private:
  /// Goes back along one thread. Returns whether it has gone over to another.
  bool follow_thread() {
    const History& history = histories_[thread_];
    // A thread that never left its own wait was only serving, and that counts as what it served.
    bool only_served = true;
    for (std::size_t count = history.count_until(now_); count > 0 && now_ > from_;) {
      const Entry& entry = history[--count];
      if (entry.kind == Entry::Kind::work) {
        book(entry.at, {static_cast<Work>(entry.detail), entry.value});
        only_served = false;
        continue;
      }
      if (entry.kind == Entry::Kind::edge || entry.kind == Entry::Kind::nothing) continue;
      const Time other(static_cast<Time::rep>(entry.value));
      const std::optional<Label> own = history.label_after(count);
      if (entry.kind == Entry::Kind::preempted) {
        book(entry.at, own.value_or(waited_for_));
        book(entry.at - other, protocol_label);
        continue;
      }
      // Threads that wake each other in no time must not keep the walk going round.
      changes_in_no_time_ = other < now_ ? 0 : changes_in_no_time_ + 1;
      if (changes_in_no_time_ > histories_.size()) continue;
      const bool computed = own && own->first == Work::compute;
      if (own && !only_served) waited_for_ = computed ? protocol_label : *own;
      book(entry.at, computed ? *own : waited_for_);
      book(other + Time(entry.detail), waited_for_);
      path_.wire += go_back_to(other);
      thread_ = entry.thread;
      return true;
    }
    return false;
  }

  Time go_back_to(Time time) {
    time = std::clamp(time, from_, now_);
    return std::exchange(now_, time) - time;
  }
  void book(Time since, Label label) {
    if (const Time span = go_back_to(since); span != Time()) path_.work[label] += span;
  }

  const std::vector<History>& histories_;
  const Time from_;
  Time now_;
  std::uint32_t thread_;
  Label waited_for_ = protocol_label;
  std::size_t changes_in_no_time_ = 0;
  CriticalPath& path_;
};

std::vector<TimedPart> timed_parts(std::span<const Chunk> chunks, Time start) {
  struct Mark {
    Time at;
    Edge edge;
    std::uint32_t thread;
  };
  std::vector<Mark> marks;
  TimedPart whole{start, start, 0};
  for (const Chunk& chunk : chunks) {
    for (const Entry& entry : std::span(chunk.entries).first(chunk.count)) {
      if (entry.at > whole.to) whole = {start, entry.at, chunk.thread};
      if (entry.kind != Entry::Kind::edge) continue;
      marks.push_back({Time(static_cast<Time::rep>(entry.value)), static_cast<Edge>(entry.detail),
                       chunk.thread});
    }
  }
  if (marks.empty()) return {whole};
  std::ranges::sort(marks, {}, &Mark::at);
  std::vector<TimedPart> parts;
  for (const Mark& mark : marks) {
    if (mark.edge == Edge::restart) parts.clear();
    if (mark.edge == Edge::end) parts.push_back({start, mark.at, mark.thread});
    start = mark.at;
  }
  return parts;
}

}  // namespace

std::optional<CriticalPath> trace_critical_path(const Board& board) {
  const Books& books = board.books();
  if (books.journal_chunks > Journal::max_chunks) return std::nullopt;
  const std::span chunks(reinterpret_cast<const Chunk*>(board.journal_memory()),
                         books.journal_chunks);
  std::vector<History> histories(books.journal_threads + 1);
  for (const Chunk& chunk : chunks) {
    History& history = histories[chunk.thread];
    history.add(chunk);
    history.labelled |=
        std::ranges::count(std::span(chunk.entries).first(chunk.count), Entry::Kind::work,
                           [](const Entry& entry) { return entry.kind; }) != 0;
  }
  CriticalPath path;
  for (const TimedPart& part : timed_parts(chunks, books.plan.start)) {
    path.length += part.to - part.from;
    Walk(histories, part, path).run();
  }
  return path;
}

}  // namespace multiedge::virtual_time

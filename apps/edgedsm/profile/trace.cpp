#include "profile/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "profile/post_reader.hpp"

namespace edgedsm::command {
namespace {

constexpr auto names =
    std::to_array<std::string_view>({"start", "finish", "fault", "miss", "lock", "hand over",
                                     "acquire", "release", "barrier", "condition", "join"});
static_assert(names.size() == static_cast<std::size_t>(Event::count));

/// Above the workers' numbers, and the kernel's thread ids.
constexpr std::int32_t first_other_thread = 1 << 23;

/// Perfetto keeps id 0 for the kernel's idle task, so ids begin at 1.
std::string place_of(const TraceEvent& event) {
  return fmt::format(R"("pid":{},"tid":{})", event.node + 1,
                     event.thread >= 0 ? event.thread + 1'000 : first_other_thread - event.thread);
}

/// Exact, which a double would not be.
std::string microseconds(std::int64_t ns) {
  ns = std::max<std::int64_t>(ns, 0);
  return fmt::format("{}.{:03}", ns / 1000, ns % 1000);
}

std::string arguments_of(const TraceEvent& event) {
  const std::string address = fmt::format(R"(,"address":"{:#x}")", event.object);
  switch (event.event) {
    case Event::fault:
    case Event::miss:
      return fmt::format(R"({},"access":"{}")", address, event.detail != 0 ? "write" : "read");
    case Event::hand_over:
      return fmt::format(R"({},"to_node":{})", address, event.detail);
    case Event::barrier:
      return fmt::format(R"({},"workers":{})", address, event.detail);
    case Event::join:
      return fmt::format(R"(,"worker":{})", event.object);
    default:
      return event.object != 0 ? address : "";
  }
}

/// Is given the events in order of their beginning, outer ones first.
class Writer {
 public:
  Writer(std::FILE* stream, std::int64_t origin_ns) : stream_(stream), origin_ns_(origin_ns) {}

  void add(const TraceEvent& event) {
    const auto [known, fresh] = outermost_.try_emplace({event.node, event.thread});
    if (fresh) name_thread(event);
    const TraceEvent*& before = known->second;
    if (before == nullptr || event.begin_ns >= before->end_ns) {
      if (before != nullptr && event.thread >= 0 && before->event != Event::finish) {
        slice(event, "compute", before->end_ns, event.begin_ns,
              event.cpu_begin_ns - before->cpu_end_ns, "");
      }
      before = &event;
    }
    slice(event, names[static_cast<std::size_t>(event.event)], event.begin_ns, event.end_ns,
          event.cpu_end_ns - event.cpu_begin_ns, arguments_of(event));
    // Perfetto points an arrow at whichever of its slices began later, so a barrier's needs this
    // one.
    if (event.event == Event::barrier) slice(event, "leave", event.end_ns - 2, event.end_ns, 0, "");
    draw_arrows(event);
  }

 private:
  void entry(std::string_view fields) {
    fmt::print(stream_, "{}\n{{{}}}", std::exchange(separator_, ","), fields);
  }

  void name_thread(const TraceEvent& event) {
    const auto name = [&](std::string_view what, std::string_view text) {
      entry(fmt::format(R"("ph":"M","name":"{}_name",{},"args":{{"name":"{}"}})", what,
                        place_of(event), text));
    };
    name("process", fmt::format("node {}", event.node));
    name("thread", event.thread >= 0 ? fmt::format("worker {}", event.thread)
                                     : fmt::format("thread {}", -event.thread));
  }

  void slice(const TraceEvent& thread, std::string_view name, std::int64_t begin_ns,
             std::int64_t end_ns, std::int64_t cpu_ns, std::string_view arguments) {
    entry(fmt::format(
        R"("ph":"X","cat":"dsm","name":"{}",{},"ts":{},"dur":{},"args":{{"cpu_us":{}{}}})", name,
        place_of(thread), microseconds(begin_ns - origin_ns_), microseconds(end_ns - begin_ns),
        microseconds(cpu_ns), arguments));
  }

  /// Each end binds to the innermost slice at its time, so it lies just inside the event's edge.
  void arrow(std::string_view name, const TraceEvent& from, const TraceEvent& to) {
    if (from.begin_ns + 1 >= to.end_ns - 1) return;  // the hosts' clocks disagree
    const std::string both = fmt::format(R"("cat":"sync","name":"{}","id":{})", name, ++arrows_);
    entry(fmt::format(R"("ph":"s",{},{},"ts":{})", both, place_of(from),
                      microseconds(from.begin_ns + 1 - origin_ns_)));
    entry(fmt::format(R"("ph":"f","bp":"e",{},{},"ts":{})", both, place_of(to),
                      microseconds(to.end_ns - 1 - origin_ns_)));
  }

  void draw_arrows(const TraceEvent& event) {
    if (event.event == Event::hand_over) {
      hand_overs_[{event.object, event.detail}] = &event;
    } else if (event.event == Event::acquire) {
      const auto hand_over = hand_overs_.extract({event.object, event.node});
      if (!hand_over.empty()) arrow("lock", *hand_over.mapped(), event);
    } else if (event.event == Event::barrier) {
      std::vector<const TraceEvent*>& waiting = arrivals_[event.object];
      if (waiting.size() + 1 < event.detail) return waiting.push_back(&event);
      for (const TraceEvent* waiter : waiting) arrow("barrier", event, *waiter);
      waiting.clear();
    }
  }

  std::FILE* stream_;
  std::int64_t origin_ns_;
  std::string_view separator_;
  std::uint64_t arrows_ = 0;
  /// By node and thread, the last event that lay inside no other.
  std::map<std::pair<std::size_t, std::int32_t>, const TraceEvent*> outermost_;
  /// By lock and the node that it is on its way to.
  std::map<std::pair<std::uint64_t, std::size_t>, const TraceEvent*> hand_overs_;
  std::map<std::uint64_t, std::vector<const TraceEvent*>> arrivals_;
};

}  // namespace

void Trace::take(std::size_t node, std::string_view post) {
  while (!post.empty()) {
    const TraceEvent event{take_record<TraceRecord>(post), node};
    if (event.event >= Event::count) throw std::runtime_error("a node's trace cannot be read");
    event.end_ns < cut_ns_ ? events_.push_back(event) : void(++lost_events_);
  }
  // Nodes post at different times, so the earliest events are found out now and then.
  if (events_.size() > max_events_ + max_events_ / 4) keep_earliest();
}

void Trace::keep_earliest() {
  if (events_.size() <= max_events_) return;
  const auto first_lost = events_.begin() + static_cast<std::ptrdiff_t>(max_events_);
  std::ranges::nth_element(events_, first_lost, {}, &TraceEvent::end_ns);
  cut_ns_ = first_lost->end_ns;
  lost_events_ += events_.size() - max_events_;
  events_.erase(first_lost, events_.end());
}

void Trace::write(std::FILE* stream) {
  keep_earliest();
  std::ranges::sort(events_, {}, [](const TraceEvent& event) {
    return std::tuple(event.begin_ns, -event.end_ns);
  });
  const std::int64_t origin_ns = events_.empty() ? 0 : events_.front().begin_ns;
  fmt::print(
      stream,
      R"({{"displayTimeUnit":"ns","otherData":{{"origin_unix_ns":"{}","events_left_out":{}}},)"
      R"("traceEvents":[)",
      origin_ns, lost_events_);
  Writer writer(stream, origin_ns);
  for (const TraceEvent& event : events_) writer.add(event);
  fmt::print(stream, "\n]}}\n");
}

std::string Trace::loss() const {
  if (lost_events_ == 0) return {};
  return fmt::format("--trace: the last {} events are left out, since --trace-events is {}",
                     lost_events_, max_events_);
}

}  // namespace edgedsm::command

#include "virtual/sources.hpp"

#include <algorithm>
#include <stdexcept>

namespace multiedge::virtual_time {
namespace {

/// Calls `change` on the node's sources, at the caller's time, and then charges for it.
void change_sources(double Machine::* cost, const auto& change) {
  ThreadClock& clock = ThreadClock::needed();
  clock.order();
  const ThreadClock::Inside inside(clock);
  Scheduler scheduler(*seat.board, seat.node);
  NodeRecord& node = seat.board->node(seat.node);
  scheduler.latch(seat.node, clock.time());
  change(node, clock);
  scheduler.refresh(seat.node);
  clock.charge(from_seconds(seat.board->plan().machine.*cost));
}

}  // namespace

int open_source() {
  int number = -1;
  change_sources(&Machine::system_call, [&](NodeRecord& node, ThreadClock& /*clock*/) {
    auto* const unused = std::ranges::find(node.sources, false, &Source::used);
    if (unused == node.sources.end()) return;
    *unused = {.used = true};
    number = static_cast<int>(unused - node.sources.begin());
  });
  if (number < 0) throw std::runtime_error("a node has too many endpoints for virtual time");
  return number;
}

void close_source(int source) {
  if (!is_on()) return;  // in a forked child
  change_sources(&Machine::system_call,
                 [&](NodeRecord& node, ThreadClock& /*clock*/) { node.sources[source] = {}; });
}

void set_source(int source, Time time, double Machine::* cost) {
  change_sources(cost, [&](NodeRecord& node, ThreadClock& clock) {
    node.sources[source].ready_at = std::max(time, clock.time());
    node.sources[source].origin = clock.here();
    clock.lower_horizon(node.sources[source].ready_at);
  });
}

void set_member(int set, int member, bool included) {
  // A frame that has arrived before its link is muted still wakes the sleeper.
  if (!included) ThreadClock::needed().order(true);
  change_sources(&Machine::system_call, [&](NodeRecord& node, ThreadClock& clock) {
    Source& source = node.sources[set];
    const auto id = static_cast<SourceId>(member);
    auto* end =
        std::remove(source.members.begin(), source.members.begin() + source.member_count, id);
    if (included) {
      *end++ = id;
      // What is waiting there can wake a sleeper only from now on.
      source.not_before = clock.time();
      clock.lower_horizon(first_ready(node, id).at);
    }
    source.member_count = static_cast<std::uint8_t>(end - source.members.begin());
  });
}

bool was_set(int source) {
  return std::atomic_ref(seat.board->node(seat.node).sources[source].ready_at).load() != never;
}

}  // namespace multiedge::virtual_time

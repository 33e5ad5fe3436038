#include "openmp/cancellation.hpp"

#include "openmp/messages.hpp"

namespace edgedsm::openmp {
namespace {

/// GCC's values.
enum Construct : int { parallel = 1, loop = 2, sections = 4, taskgroup = 8 };

/// The latest phase in which one of each has been cancelled.
constinit struct {
  std::atomic<std::uint64_t> region;
  std::atomic<std::uint64_t> workshare;
  std::atomic<std::uint64_t> group;
} last_cancelled{};

struct Cancel {
  static constexpr Verb verb = Verb::cancel;
  Caller caller;
  std::uint64_t phase;
  int construct;

  void arrive(NodeId) const {
    raise_to(construct == parallel    ? last_cancelled.region
             : construct == taskgroup ? last_cancelled.group
                                      : last_cancelled.workshare,
             phase);
    messenger().reply(caller);
  }
};

const Listening<Cancel> cancellations;

/// Waits for the answers, so that what the thread does next cannot overtake the news.
void announce_cancel(const Member& me, int construct) {
  inside([phase = me.phase, construct, nodes = static_cast<std::size_t>(me.nodes)] {
    Call call{.pending = nodes};
    const Cancel request{messenger().caller(call), phase, construct};
    for (std::size_t node = 0; node < nodes; ++node) send(node_id(node), request);
    messenger().wait(call);
  });
}

bool is_cancelled(const Member& me, int construct) {
  if (!me.may_cancel) return false;
  if (construct == taskgroup) return tasks_cancelled(me, me.task->job.cancel_scope);
  if (construct == parallel) return region_cancelled(me);
  in_turn();
  return last_cancelled.workshare == me.phase;
}

}  // namespace

bool region_cancelled(const Member& me) {
  in_turn();
  return me.dissolved || last_cancelled.region == me.phase;
}

bool tasks_cancelled(const Member& me, const CancelScope* scope) {
  if (region_cancelled(me)) return true;
  // A taskgroup may have a barrier in it, so the phase of its cancellation may be over.
  if (me.size > 1 && last_cancelled.group < me.region) return false;
  for (; scope != nullptr; scope = scope->outer) {
    if (edsm_atomic_load(&scope->cancelled, sizeof scope->cancelled) != 0) return true;
  }
  return false;
}

extern "C" {

bool GOMP_cancellation_point(int construct) { return is_cancelled(member(), construct); }

bool GOMP_cancel(int construct, bool condition) {
  Member& me = member();
  if (!me.may_cancel) return false;
  if (!condition) return is_cancelled(me, construct);
  if (CancelScope* scope = me.task->job.cancel_scope; construct == taskgroup && scope != nullptr)
    edsm_atomic_exchange(&scope->cancelled, sizeof scope->cancelled, 1);
  if (me.size > 1) {
    announce_cancel(me, construct);
  } else if (construct == parallel) {
    me.dissolved = true;
  }
  return true;
}

}  // extern "C"

}  // namespace edgedsm::openmp

#include "openmp/job_claim.hpp"

#include "openmp/messages.hpp"

namespace edgedsm::openmp {
namespace {

/// Zero while a team runs.
constinit std::atomic<std::uint64_t> next_first_phase{1};

struct ClaimJob {
  static constexpr Verb verb = Verb::claim_job;
  Caller caller;

  void arrive(NodeId) const { messenger().reply(caller, next_first_phase.exchange(0)); }
};

struct LeaveJob {
  static constexpr Verb verb = Verb::leave_job;
  Caller caller;
  std::uint64_t last_phase;

  void arrive(NodeId) const {
    next_first_phase = last_phase + 1;
    messenger().reply(caller);
  }
};

const Listening<ClaimJob> claims;
const Listening<LeaveJob> leavings;

}  // namespace

std::uint64_t claim_job() {
  // A thread that the DSM did not start, or a library's constructor, has no frames that others can
  // read.
  if (!in_program()) return 0;
  in_turn();
  if (distribute::this_node.number == 0) return next_first_phase.exchange(0);
  return inside([] { return ask(NodeId{0}, ClaimJob{}); });
}

void leave_job(std::uint64_t last_phase) {
  if (distribute::this_node.number == 0) {
    // Pairs with the exchanges above.
    return next_first_phase.store(last_phase + 1, std::memory_order_release);
  }
  inside([last_phase] { ask(NodeId{0}, LeaveJob{.last_phase = last_phase}); });
}

}  // namespace edgedsm::openmp

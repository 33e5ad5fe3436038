#include "core/membership.hpp"

#include "core/regions.hpp"
#include "core/signal_routes.hpp"
#include "linux/signals/inheritance.hpp"

namespace edgedsm::distribute {
namespace {

constinit thread_local Membership* membership = nullptr;

}  // namespace

void PoolThread::enter() {
  locals.use();
  const bool changes_mask = own_mask() != state.blocked_signals;
  inherit(state);
  if (changes_mask) signal_routes->mask_changed();
}

void PoolThread::leave() { state = own_inheritance(); }

void Membership::take_part(const Order& order, int number) {
  if (&order != &current_order) current_order = order;
  membership = this;
  const RegionTime time(current_order.region, number);
  current_order.body(current_order.argument.data(), number);
  if (!current_order.ends_with_barrier) barrier(false, {});
  membership = nullptr;
}

bool is_team_member() { return membership != nullptr; }

bool team_barrier(bool vote, const IdleWork& idle) {
  return membership != nullptr ? membership->barrier(vote, idle) : vote;
}

int team_node_of(int thread_number) { return membership->node_of(thread_number); }
int team_nodes() { return membership->nodes(); }

}  // namespace edgedsm::distribute

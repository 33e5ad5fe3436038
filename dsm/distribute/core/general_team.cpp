#include "core/general_team.hpp"

#include <array>

#include "base/tuning.hpp"
#include "edgedsm/edgedsm.h"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {
namespace {

struct GeneralTeam;

struct Seat {
  GeneralTeam* team;
  int number;
  int worker;
};

/// It lies on its leader's shared stack.
struct GeneralTeam {
  Order order;
  int size;
  /// The leader holds it until every seat is filled in.
  edsm_lock_t starting{};
  /// The number of the last odd and the last even barrier at which a thread voted. A thread may
  /// vote at one barrier while another still reads the result of the one before.
  std::array<std::uint64_t, 2> voted_at{};
  std::array<Seat, max_workers> seats;
};

class GeneralMember final : public Membership {
 public:
  explicit GeneralMember(GeneralTeam& team) : team_(team) {}

  bool barrier(bool vote, const IdleWork& idle) override {
    std::uint64_t& voted_at = team_.voted_at[++barriers_ % 2];
    if (vote) edsm_atomic_exchange(&voted_at, sizeof voted_at, barriers_);
    in_runtime([idle, key = reinterpret_cast<std::uintptr_t>(&team_),
                size = team_.size](Runtime& runtime) {
      with_agenda(idle, [&](const Barriers::Agenda& agenda) {
        runtime.barriers.wait_working(key, size, agenda);
      });
    });
    return voted_at == barriers_;
  }

  int node_of(int number) const override { return edsm_node_of(team_.seats[number].worker); }
  int nodes() const override { return this_node.nodes; }

 private:
  GeneralTeam& team_;
  std::uint64_t barriers_ = 0;
};

void take_seat(void* given) {
  GeneralTeam& team = *static_cast<Seat*>(given)->team;
  edsm_lock(&team.starting);
  edsm_unlock(&team.starting);
  const int number = static_cast<Seat*>(given)->number;
  PoolThread& self = team.order.pool[number];
  self.enter();
  GeneralMember(team).take_part(team.order, number);
  self.leave();
}

}  // namespace

void run_general_team(int size, const Order& order, std::size_t stack_bytes) {
  GeneralTeam team;
  team.order = order;
  team.size = size;
  team.seats[0] = {&team, 0, edsm_worker()};
  edsm_lock(&team.starting);
  for (int number = 1; number < size; ++number) {
    team.seats[number] = {&team, number};
    team.seats[number].worker = start_thread(take_seat, &team.seats[number], stack_bytes);
  }
  edsm_unlock(&team.starting);
  GeneralMember(team).take_part(team.order, 0);
  for (int number = 1; number < size; ++number) join_thread(team.seats[number].worker);
}

}  // namespace edgedsm::distribute

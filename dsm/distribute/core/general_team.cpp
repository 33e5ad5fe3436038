#include <array>

#include "base/tuning.hpp"
#include "core/team.hpp"
#include "edgedsm/edgedsm.h"

namespace edgedsm::distribute {
namespace {

/// It lies on its leader's shared stack.
struct GeneralTeam {
  Order order;
  int size;
  edsm_lock_t lock{};
  edsm_cond_t changed{};
  int arrived = 0;
  std::uint64_t barriers_passed = 0;
  /// For the barrier that has not been passed yet.
  std::uint64_t nudges = 0;
  bool votes = false;
  bool last_result = false;
};

class GeneralMember final : public Membership {
 public:
  explicit GeneralMember(GeneralTeam& team) : team_(team) {}

  bool barrier(bool vote, void (*idle)(void*), void* argument) override {
    edsm_lock(&team_.lock);
    const std::uint64_t number = team_.barriers_passed;
    team_.votes |= vote;
    if (++team_.arrived == team_.size) {
      team_.last_result = std::exchange(team_.votes, false);
      team_.arrived = 0;
      team_.nudges = 0;
      ++team_.barriers_passed;
      edsm_cond_broadcast(&team_.changed);
    }
    for (std::uint64_t seen = 0; team_.barriers_passed == number;) {
      if (idle == nullptr || std::exchange(seen, team_.nudges) == team_.nudges) {
        edsm_cond_wait(&team_.changed, &team_.lock);
        continue;
      }
      edsm_unlock(&team_.lock);
      idle(argument);
      edsm_lock(&team_.lock);
    }
    const bool result = team_.last_result;
    edsm_unlock(&team_.lock);
    return result;
  }

  void nudge() override {
    edsm_lock(&team_.lock);
    ++team_.nudges;
    edsm_cond_broadcast(&team_.changed);
    edsm_unlock(&team_.lock);
  }

 private:
  GeneralTeam& team_;
};

struct Seat {
  GeneralTeam* team;
  int number;
  int worker;
};

void take_seat(void* given) {
  GeneralTeam& team = *static_cast<Seat*>(given)->team;
  const int number = static_cast<Seat*>(given)->number;
  team.order.locals[number].use();
  GeneralMember(team).take_part(team.order, number);
}

}  // namespace

void run_general_team(int size, const Order& order, std::size_t stack_bytes) {
  GeneralTeam team{order, size};
  std::array<Seat, max_workers> seats;
  for (int number = 1; number < size; ++number) {
    seats[number] = {&team, number};
    seats[number].worker = start_thread(take_seat, &seats[number], stack_bytes);
  }
  GeneralMember(team).take_part(team.order, 0);
  for (int number = 1; number < size; ++number) join_thread(seats[number].worker);
}

}  // namespace edgedsm::distribute

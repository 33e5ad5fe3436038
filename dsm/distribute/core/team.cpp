// `main`'s team stands from one region to the next. A region begins and ends with one of its
// barriers, so the protocol sees the same epochs as in a program that was written with barriers.
#include "core/team.hpp"

#include <alloca.h>

#include <cstring>

#include "core/general_team.hpp"
#include "core/membership.hpp"
#include "edgedsm/edgedsm.h"
#include "linux/signals/inheritance.hpp"
#include "runtime/runtime.hpp"
#include "stats/call_sites.hpp"

namespace edgedsm::distribute {
namespace {

/// `main`'s alone.
struct Standing {
  int size = 0;
  std::size_t stack_bytes = 0;
};
constinit Standing standing;

class StandingMember final : public Membership {
 public:
  /// Gives `main`'s order to all. One with no body ends the team.
  void begin_region(Order& order) {
    static_assert(sizeof(Order) <= sizeof(Barriers::Note));
    in_runtime([&](Runtime& runtime) {
      Barriers::Note note{};
      std::memcpy(note.data(), &order, sizeof order);
      Barriers::Agenda agenda{.note = &note, .is_fork = true};
      runtime.barriers.wait(start_of_region, agenda);
      std::memcpy(&order, note.data(), sizeof order);
    });
    region_ = reinterpret_cast<std::uintptr_t>(order.region);
  }

  bool barrier(bool vote, const IdleWork& idle) override {
    return in_runtime([=, this](Runtime& runtime) {
      bool result = false;
      with_agenda(idle, [&](Barriers::Agenda& agenda) {
        agenda.vote = vote;
        runtime.barriers.wait(region_, agenda);
        result = agenda.vote;
      });
      return result;
    });
  }

  int node_of(int number) const override {
    return static_cast<int>(this_node.runtime->teams.node_of(number));
  }
  int nodes() const override {
    Runtime& runtime = *this_node.runtime;
    return static_cast<int>(runtime.teams.nodes_of_team(runtime.waiter.this_thread().team));
  }

 private:
  /// Profiles show barriers by address: a region's own by its code, and its start by this.
  static inline const auto start_of_region = reinterpret_cast<std::uintptr_t>(&run_team);

  std::uintptr_t region_ = 0;
};

// All private, so that a region touches no shared page of the runtime's.
constinit thread_local StandingMember standing_member;
constinit thread_local PoolThread* own_threads = nullptr;
/// Number 0 has its own.
constinit thread_local int threads_with_locals = 1;
/// The size of the caller's last team of several.
constinit thread_local int last_size = 1;

void stand_by(void* /*unused*/) {
  standing_member.begin_region(current_order);
  PoolThread& self = current_order.pool[edsm_worker()];
  self.enter();
  while (current_order.body != nullptr) {
    standing_member.take_part(current_order, edsm_worker());
    standing_member.begin_region(current_order);
  }
  self.leave();
}

/// A standing team only waits between its regions, so the serial clock counts the regions in place
/// of its workers.
void count_beside_main(int more, std::uintptr_t site = 0) {
  on_private_stack([more, site] { this_node.runtime->instruments.serial.add_workers(more, site); });
}

/// False if other workers are in the way.
bool assemble(int size, std::size_t stack_bytes) {
  if (standing.size == size && standing.stack_bytes >= stack_bytes) return true;
  if (standing.size != 0) {
    current_order = {};
    count_beside_main(standing.size - 1);
    standing_member.begin_region(current_order);
    in_runtime([](Runtime& runtime) { runtime.teams.end_team(std::exchange(standing.size, 0)); });
  }
  const Task task{stand_by, nullptr, size, stack_bytes, own_inheritance()};
  if (!in_runtime([task](Runtime& runtime) { return runtime.teams.try_begin_team(task); }))
    return false;
  standing = {size, stack_bytes};
  count_beside_main(1 - size);
  return true;
}

class Alone final : public Membership {
 public:
  bool barrier(bool vote, const IdleWork& /*idle*/) override { return vote; }
  int node_of(int /*number*/) const override { return this_node.number; }
  int nodes() const override { return this_node.number + 1; }
};

/// The other threads read the caller's frames. Its own work goes on in a page that they do not.
[[gnu::noinline]] void lead_region() {
  const std::size_t page_bytes = this_node.runtime->memory.page_bytes();
  void* const gap =
      alloca(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) % page_bytes);
  asm volatile("" : : "r"(gap) : "memory");
  standing_member.begin_region(current_order);
  standing_member.take_part(current_order, 0);
}

}  // namespace

void run_team(int size, TeamBody body, const void* argument, std::size_t bytes,
              const TeamOptions& options) {
  invariant(!is_team_member() && bytes <= most_team_argument_bytes,
            "teams do not nest, and have small arguments");
  if (size < 1 || size > max_workers)
    fail_with("a team of {} threads asked for; from 1 to {} can run", size, max_workers);
  const auto region = reinterpret_cast<std::uintptr_t>(options.region);
  if (size > 1) count_beside_main(1, region != 0 ? region | whole_region : 0);
  if (size > 1 && own_threads == nullptr) {
    auto* block = static_cast<PoolThread*>(
        edsm_alloc(max_workers * sizeof(PoolThread), "a team's records", EDSM_FIRST_TOUCH));
    std::uninitialized_value_construct_n(block, max_workers);
    own_threads = block;
  }
  while (threads_with_locals < size) {
    own_threads[threads_with_locals].locals.reset(edsm_node_of(threads_with_locals));
    ++threads_with_locals;
  }
  const bool stands = size > 1 && edsm_worker() == 0 && assemble(size, options.stack_bytes);
  if (size > 1 && size != last_size) {
    for (int number = last_size; number < size; ++number)
      own_threads[number].state = own_inheritance();
    last_size = size;
  }
  current_order = {body, options.region, own_threads, options.ends_with_barrier};
  std::memcpy(current_order.argument.data(), argument, bytes);
  if (size == 1) return Alone().take_part(current_order, 0);
  stands ? lead_region() : run_general_team(size, current_order, options.stack_bytes);
  count_beside_main(-1);
}

void forget_teams() {
  PoolThread* const pool = std::exchange(own_threads, nullptr);
  if (pool == nullptr) return;
  threads_with_locals = last_size = 1;
  for (PoolThread& each : std::span(pool, max_workers)) each.locals.free();
  edsm_free(pool);
}

}  // namespace edgedsm::distribute

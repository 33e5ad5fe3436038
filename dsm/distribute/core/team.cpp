// `main`'s team stands from one region to the next. A region begins and ends with one of its
// barriers, so the protocol sees the same epochs as in a program that was written with barriers.
#include "core/team.hpp"

#include <alloca.h>

#include <cstring>

#include "core/regions.hpp"
#include "edgedsm/edgedsm.h"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {
namespace {

struct Nudge {
  static constexpr Kind kind = Kind::nudge;
  std::uint64_t barrier;
};

/// The latest barrier that a nudge has named in the high bits, and a count of nudges in the low.
constinit std::atomic<std::uint64_t> nudges{0};
constexpr unsigned nudge_count_bits = 16;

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
    in_runtime([this, &order](Runtime& runtime) {
      Barriers::Note note{};
      std::memcpy(note.data(), &order, sizeof order);
      Barriers::Agenda agenda{.note = &note};
      runtime.barriers.wait(start_of_region, agenda);
      std::memcpy(&order, note.data(), sizeof order);
      ++barriers_passed_;
    });
    region_ = reinterpret_cast<std::uintptr_t>(order.region);
  }

  bool barrier(bool vote, void (*idle)(void*), void* argument) override {
    return in_runtime([=, this](Runtime& runtime) {
      std::uint64_t seen = 0;
      const auto is_nudged = [&] {
        const std::uint64_t now = nudges;
        return now != seen && now >> nudge_count_bits == barriers_passed_ + 1;
      };
      const auto call_idle = [&] {
        seen = nudges;
        runtime.protocol.acquire();
        const Running running(Running::program);
        call_back_on_shared_stack(idle, argument);
        return true;
      };
      const multiedge::Predicate has_work(is_nudged);
      const multiedge::Predicate work(call_idle);
      Barriers::Agenda agenda{vote, nullptr, &has_work, idle != nullptr ? &work : nullptr};
      runtime.barriers.wait(region_, agenda);
      ++barriers_passed_;
      return agenda.vote;
    });
  }

  void nudge() override {
    in_runtime([this](Runtime& runtime) {
      const std::size_t nodes = runtime.teams.nodes_of_team(runtime.waiter.this_thread().team);
      if (nodes > 1) runtime.messenger.release();
      for (std::size_t node = 0; node < nodes; ++node) {
        runtime.messenger.send_stamped(node_id(node), Nudge{barriers_passed_ + 1});
      }
      runtime.fabric.flush();
    });
  }

  /// Barriers are numbered through all of `main`'s teams, so an old nudge names no new one.
  std::uint64_t barriers_passed() const { return barriers_passed_; }
  void start_at(std::uint64_t barriers) { barriers_passed_ = barriers; }

 private:
  /// Profiles show barriers by address: a region's own by its code, and its start by this.
  static inline const auto start_of_region = reinterpret_cast<std::uintptr_t>(&run_team);

  std::uintptr_t region_ = 0;
  std::uint64_t barriers_passed_ = 0;
};

// All private, so that a region touches no shared page of the runtime's.
constinit thread_local StandingMember standing_member;
constinit thread_local Membership* membership = nullptr;
constinit thread_local Order current_order{};
constinit thread_local ThreadLocals* locals_of_own_teams = nullptr;

void stand_by(void* barriers_passed) {
  standing_member.start_at(reinterpret_cast<std::uintptr_t>(barriers_passed));
  for (bool first = true;; first = false) {
    standing_member.begin_region(current_order);
    if (current_order.body == nullptr) return;
    if (first) current_order.locals[edsm_worker()].use();
    standing_member.take_part(current_order, edsm_worker());
  }
}

/// False if other workers are in the way.
bool assemble(int size, std::size_t stack_bytes) {
  if (standing.size == size && standing.stack_bytes >= stack_bytes) return true;
  if (standing.size != 0) {
    current_order = {};
    standing_member.begin_region(current_order);
    in_runtime([](Runtime& runtime) { runtime.teams.end_team(std::exchange(standing.size, 0)); });
  }
  const Task task{stand_by, reinterpret_cast<void*>(standing_member.barriers_passed()), size,
                  stack_bytes};
  if (!in_runtime([task](Runtime& runtime) { return runtime.teams.try_begin_team(task); }))
    return false;
  standing = {size, stack_bytes};
  return true;
}

class Alone final : public Membership {
 public:
  bool barrier(bool vote, void (*)(void*), void*) override { return vote; }
  void nudge() override {}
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

void Membership::take_part(const Order& order, int number) {
  if (&order != &current_order) current_order = order;
  membership = this;
  const RegionTime time(current_order.region, number);
  current_order.body(current_order.argument.data(), number);
  if (!current_order.ends_with_barrier) barrier(false, nullptr, nullptr);
  membership = nullptr;
}

void run_team(int size, TeamBody body, const void* argument, std::size_t bytes,
              const TeamOptions& options) {
  invariant(membership == nullptr && bytes <= most_team_argument_bytes,
            "teams do not nest, and have small arguments");
  if (size < 1 || size > max_workers)
    fail_with("a team of {} threads asked for; from 1 to {} can run", size, max_workers);
  if (size > 1 && locals_of_own_teams == nullptr) {
    auto* block = static_cast<ThreadLocals*>(
        edsm_alloc(max_workers * sizeof(ThreadLocals), "a team's records", EDSM_FIRST_TOUCH));
    std::uninitialized_value_construct_n(block, max_workers);
    locals_of_own_teams = block;
  }
  const bool stands = size > 1 && edsm_worker() == 0 && assemble(size, options.stack_bytes);
  current_order = {body, options.region, locals_of_own_teams, options.ends_with_barrier};
  std::memcpy(current_order.argument.data(), argument, bytes);
  if (stands) return lead_region();
  size == 1 ? Alone().take_part(current_order, 0)
            : run_general_team(size, current_order, options.stack_bytes);
}

bool team_barrier(bool vote, void (*idle)(void*), void* argument) {
  return membership != nullptr ? membership->barrier(vote, idle, argument) : vote;
}

void nudge_team() {
  if (membership != nullptr) membership->nudge();
}

void listen_for_nudges(Runtime& runtime) {
  runtime.messenger.on_stamped<Nudge>([&runtime](NodeId, const Nudge& nudge) {
    constexpr std::uint64_t count_mask = (std::uint64_t{1} << nudge_count_bits) - 1;
    for (std::uint64_t old = nudges;
         old >> nudge_count_bits <= nudge.barrier &&
         !nudges.compare_exchange_weak(
             old, nudge.barrier << nudge_count_bits | ((old + 1) & count_mask));) {
    }
    runtime.waiter.wake();
  });
}

void forget_teams() {
  ThreadLocals* const locals = std::exchange(locals_of_own_teams, nullptr);
  if (locals == nullptr) return;
  for (ThreadLocals& each : std::span(locals, max_workers)) each.free();
  edsm_free(locals);
}

}  // namespace edgedsm::distribute

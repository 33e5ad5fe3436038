// A thread of the random program: it takes its steps on its node, and tells the checker of each.
#pragma once

#include "sim/node.hpp"
#include "sim/program.hpp"

namespace edgedsm::simulated {

/// What the threads share outside the DSM: the checker's view of each object.
struct Stage {
  struct Block {
    std::size_t offset = 0;
    std::size_t bytes = 0;
  };
  struct AtomicUse {
    int in_flight = 0;
    std::uint64_t begun = 0;
  };
  /// A use lasts from the call that asks for a lock to the return of the one that lets go.
  struct LockUses {
    std::uint64_t begun = 0;
    std::uint64_t ended = 0;
  };

  Stage(const Program& own_program, Fibers& own_fibers, Checker& own_checker)
      : program(own_program), fibers(own_fibers), checker(own_checker) {}

  const Program& program;
  Fibers& fibers;
  Checker& checker;
  std::map<std::uintptr_t, VectorClock> clocks;
  std::vector<bool> held = std::vector<bool>(program.locks.size());
  std::vector<LockUses> lock_uses = std::vector<LockUses>(program.locks.size());
  std::vector<AtomicUse> atomics = std::vector<AtomicUse>(program.cells.size());
  /// How often each hand-over has been given, and taken.
  std::vector<std::uint64_t> given = std::vector<std::uint64_t>(program.hand_overs.size());
  std::vector<std::uint64_t> taken = given;
  /// For each generation of a barrier, how many have left it and how many of them were chosen.
  std::map<std::size_t, std::pair<int, int>> leavers;
  std::array<Block, Program::block_slots> blocks{};
  /// Which bytes of the heap are in a block, by their offset.
  std::vector<bool> allocated = std::vector<bool>(checker.truth().size());
};

class Actor {
 public:
  Actor(Stage& stage, Node& node, std::size_t thread, std::uint64_t seed)
      : stage_(stage), checker_(stage.checker), node_(node), thread_(thread), random_(seed) {}

  void perform(const Program::Script& script);
  /// `generation` differs each time, so that the checker can tell one meeting from the next.
  void barrier(int workers, std::size_t generation);
  /// The same for workers that are no team.
  void barrier_of_any(int workers, std::size_t generation);

 private:
  void perform(Step step);
  void fork(std::size_t generation);
  void meet_with_agenda(std::uintptr_t address, int workers, std::size_t generation);
  void read(Cell cell);
  void write(Cell cell, ConstBytes bytes);
  void write_any(Cell cell);
  void change(Cell cell);
  void change_back(Cell cell);
  void count(std::size_t cell, std::uint64_t addend);
  void spin_until(multiedge::Predicate done);
  // In flag_steps.cpp.
  void guard(std::size_t offset);
  std::uint64_t volatile_load(std::size_t offset);
  void volatile_store(std::size_t offset, std::uint64_t value);
  void raise_flag(HandOver::Means means, std::size_t offset, std::uint64_t value);
  void await_flag(HandOver::Means means, std::size_t offset, std::uint64_t value);

  void think(Time most);
  void lock(std::size_t number);
  bool try_lock(std::size_t number, std::uintptr_t address);
  void unlock(std::size_t number);
  void lock_at(std::uintptr_t address);
  void unlock_at(std::uintptr_t address);
  void give(std::size_t number);
  void await_signal(std::uintptr_t address);
  void take(std::size_t number);
  void prefetch(Page first);
  // These are in heap_steps.cpp.
  void swap_block(std::size_t slot);
  void use_block(std::size_t slot);
  Stage::Block allocate();
  void check_homes(Stage::Block block, int placement);
  void mark(Stage::Block block, bool allocated);
  /// The block, cut at the ends of pages.
  std::vector<Cell> parts_of(Stage::Block block) const;
  /// With at least this order, which it may get from fences.
  std::uint64_t atomic(std::size_t offset, const AtomicOperation& operation, Ordering order);

  Stage& stage_;
  Checker& checker_;
  Node& node_;
  std::size_t thread_;
  Random random_;
  std::vector<std::array<std::byte, 64>> changed_from_;
};

}  // namespace edgedsm::simulated

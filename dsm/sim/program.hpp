// A random program without data races.
//
// Shared memory is cut into cells, several to a page and some to a word. In each phase a cell is
// one worker's, or read-only, or guarded by a lock, or an atomic counter. Barriers lie between
// phases, and the same few phases come round again, so that policies have something to learn.
#pragma once

#include "sim/scenario.hpp"

namespace edgedsm::simulated {

struct Cell {
  std::size_t offset;
  std::size_t bytes;
};

struct Step {
  enum class Kind : std::uint8_t {
    // On cell `subject`.
    read,
    write,
    /// Changes it, and changes it back.
    restore,
    /// The two halves of that. They nest.
    change,
    change_back,
    atomic_add,
    atomic_load,
    /// A write, a relaxed atomic and a read, by its owner.
    mix,
    // On lock `subject`.
    lock,
    unlock,
    // On hand-over `subject`.
    give,
    take,
    /// Takes its lock and lets go again, so that the lock reaches the giver by way of a third node.
    pass_by,
    /// From page `subject` on.
    prefetch,
    /// Checks and frees the block in slot `subject`, and allocates another for it.
    swap_block,
    /// Reads some of that block, and may write some.
    use_block,
    think,
  };
  Kind kind;
  std::size_t subject;
};

/// One worker passes cells to another in the middle of a phase.
struct HandOver {
  enum class Means : std::uint8_t {
    condition,
    semaphore,
    atomic_flag,
    flushed_flag,
    barrier_of_two,
    // These need rights.
    volatile_flag,
    /// An atomic stores it, and a `volatile` load reads it.
    half_volatile_flag,
    guarded_flag,
    /// The giver's flushes are implied ones, or else the taker's are.
    flag_of_implying_giver,
    flag_of_implying_taker,
  };
  Means means;
  /// A word of its own.
  std::size_t offset;
};

struct Lock {
  /// A spin lock is an atomic word at this offset.
  std::optional<std::size_t> spin_word;
};

struct Program {
  using Script = std::vector<Step>;
  static constexpr std::size_t block_slots = 2;

  Program(const Scenario& scenario, std::uint64_t seed);

  bool has_plain_flags;
  /// How the program uses the heap.
  struct {
    double small_odds;
    /// That a thread reads and writes each part of a block just before it frees it.
    double last_use_odds;
  } heap{};
  std::vector<Cell> cells;
  std::vector<Lock> locks;
  std::vector<HandOver> hand_overs;
  /// What `main` does before any worker starts, and a lone worker between two teams.
  Script set_up;
  /// For each kind of phase, a script for each worker.
  std::vector<std::vector<Script>> phases;
  /// For each team that `main` runs, the kinds of its phases.
  std::vector<std::vector<std::size_t>> teams;
  /// For each thread that is no worker.
  std::vector<Script> others;
  /// Run by `main` after that worker, and at the end.
  Script check_all;
  /// Run by `main` once the threads that are no workers have ended.
  Script final_check;
};

}  // namespace edgedsm::simulated

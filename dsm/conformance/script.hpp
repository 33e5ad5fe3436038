// A random race-free program, as a pure function of its seed, with its sequential model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace conformance {

/// Scrambles a word, as SplitMix64 does.
std::uint64_t mix(std::uint64_t word);

/// Memory is cut into cells of any size and alignment, so neighbours falsely share words and pages.
struct Cell {
  std::uint32_t offset;
  std::uint32_t bytes;
};

/// Who may use a cell between two barriers.
struct Role {
  enum class Kind : std::uint8_t {
    /// Anyone reads it.
    constant,
    /// Worker `owner` writes it at `step`. Whoever has heard that the step is done may read it.
    published,
    /// Whoever holds lock `owner` reads and writes it.
    locked,
  };
  Kind kind;
  int owner;
  int step;
};

/// How a worker synchronises after a step's writes.
struct Action {
  enum class Kind : std::uint8_t {
    none,
    lock_and_read,
    lock_and_write,
    atomics,
    mailbox,
    semaphore
  };
  Kind kind;
  /// A lock, or the worker whose progress it loads.
  int target;
};

class Script {
 public:
  static constexpr int max_locks = 6;
  static constexpr std::size_t max_bytes = 768 * 1024;

  Script(std::uint64_t seed, int workers);

  std::uint64_t random(std::uint64_t a, std::uint64_t b = 0, std::uint64_t c = 0,
                       std::uint64_t d = 0) const;
  Role role(std::size_t cell, int phase) const;
  Action action(int worker, int phase, int step) const;
  /// A cell's byte after `version` writes. Some bytes never change, and some change back.
  std::uint8_t content(std::size_t cell, std::uint32_t version, std::uint32_t at) const;
  /// The model: advances each cell's version by what all workers do in a phase, one after another.
  void play(int phase, std::vector<std::uint32_t>& versions) const;

  std::uint64_t seed;
  int workers;
  int phases;
  int steps;
  int locks;
  std::size_t bytes;
  std::vector<Cell> cells;

 private:
  /// Cells in a row that share a role, and phases in a row that keep it.
  std::size_t cluster_;
  int stickiness_;
};

}  // namespace conformance

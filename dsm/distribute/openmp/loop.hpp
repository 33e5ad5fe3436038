// One thread's view of a worksharing loop: how it is cut into chunks, and which it gets.
#pragma once

#include <span>

#include "openmp/icvs.hpp"
#include "openmp/iterations.hpp"

namespace edgedsm::openmp {

struct Member;

/// What else a loop's chunks must observe. With `none` each thread still gets rising numbers, and
/// with `nonmonotonic` it need not.
enum class Order : std::uint8_t { none, nonmonotonic, ordered, doacross, sections };

struct LoopPlan {
  Iterations iterations;
  /// Zero if the program gave none.
  std::uint64_t chunk = 0;
  Schedule schedule = Schedule::fixed;
  Order order = Order::none;
};

/// Every thread cuts the loop into the same numbered chunks, so only numbers need agreeing on.
struct Loop {
  enum class Cut : std::uint8_t { blocks, equal, shrinking };
  /// Chunks go to the threads in turn, or a thread takes a ticket for each, or each has a share.
  enum class Source : std::uint8_t { dealt, tickets, shares };

  LoopPlan plan;
  Cut cut = Cut::blocks;
  Source source = Source::dealt;
  /// The chunk that the thread runs now, and its iterations: none before the first.
  std::uint64_t number = 0;
  Range current;
  /// Shrinking chunks are found by walking: this one starts at that iteration.
  std::uint64_t walked_number = 0;
  std::uint64_t walked_iteration = 0;

  /// How many chunks the thread asks for at once, and when it last did.
  std::uint64_t batch = 1;
  std::int64_t asked_ns = 0;

  /// Of a loop with shares: how many such the phase has had before, the thread whose share this one
  /// takes from, and the chunks that it has taken and not yet run.
  std::uint64_t number_with_shares = 0;
  int victim = 0;
  Range taken;
  /// It has taken the loop's last chunk, and runs that when it finds no other.
  bool holds_last = false;

  /// The thread has waited for its turn to run the ordered regions of its chunk.
  bool has_turn = false;
  /// Of a doacross nest: the iterations of each loop but the first, and their product.
  std::span<const std::uint64_t> inner_extents;
  std::uint64_t inner_iterations = 1;
};

void begin_loop(Member& me, const LoopPlan& plan);
/// Makes the thread's next chunk the current one. False if there is none.
bool next_chunk(Member& me);
/// The thread that is dealt this iteration of a doacross loop.
int dealt_to(const Member& me, std::uint64_t iteration);

}  // namespace edgedsm::openmp

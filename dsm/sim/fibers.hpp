// Threads as fibers in virtual time, which the seed interleaves.
#pragma once

#include <boost/context/fiber.hpp>
#include <deque>
#include <functional>
#include <vector>

#include "base/thread.hpp"
#include "sim/simulation.hpp"

namespace edgedsm::simulated {

using multiedge::never;
using multiedge::Random;
using multiedge::Time;

struct Fiber {
  NodeId node{};
  Thread thread;
  /// What a report of a deadlock says of it.
  std::string_view waits_for;
  std::uintptr_t object = 0;
  int mutexes_held = 0;
  bool in_callback = false;
  bool finished = false;

  Time wakes_at = never;
  boost::context::fiber context;
  Bytes stack;
  const multiedge::Node* calling_back = nullptr;
};

class Fibers {
 public:
  /// `odds` are those of a delay at each `pause`.
  Fibers(multiedge::SimulatedNetwork& network, std::uint64_t seed, double odds)
      : network_(network), random_(seed), odds_(odds) {}

  Time now() const { return network_.now(); }
  Fiber& current() const { return *current_; }
  const std::deque<Fiber>& all() const { return fibers_; }
  Fiber& spawn(NodeId node, std::function<void()> body);
  static void wake(Fiber& fiber, Time at) { fiber.wakes_at = std::min(fiber.wakes_at, at); }

  /// A point at which a real thread could be overtaken, or descheduled.
  void pause() {
    if (random_.chance(odds_)) delay();
  }
  /// One such that is short in real life, and so is where rare orders hide.
  void pause_often() {
    if (random_.chance(0.1 + odds_)) delay();
  }
  /// One that is long in real life, as when the bytes before these in a large read are copied.
  void stall() {
    if (random_.chance(0.3)) sleep_for(random_.up_to(std::chrono::microseconds(150)));
  }
  void sleep_for(Time time) { sleep_until(now() + time); }
  /// Or until it is woken earlier.
  void sleep_until(Time time);

  /// Runs fibers and the network until `done`. False if nothing is left to happen, or at `limit`.
  /// `on_frames` is called whenever the network may have delivered some.
  bool run(multiedge::Predicate done, Time limit, const std::function<void()>& on_frames);

 private:
  void delay();
  void resume(Fiber& fiber);

  multiedge::SimulatedNetwork& network_;
  Random random_;
  double odds_;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> live_;
  Fiber* current_ = nullptr;
  boost::context::fiber scheduler_;
  /// For AddressSanitizer, which must be told of each change of stack.
  const void* own_stack_ = nullptr;
  std::size_t own_stack_bytes_ = 0;
};

}  // namespace edgedsm::simulated

// What a runtime on top of the transport tells the clocks of `edgedsm run --virtual-time`.
// In real time nothing here has any effect. Every call is safe in a signal handler.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string_view>

namespace multiedge::virtual_time {

/// Whether this process has joined a job that runs in virtual time.
bool is_on();
/// Nothing for a clock that is not virtual.
std::optional<std::chrono::nanoseconds> read(clockid_t clock);

/// Waits until nobody can still act before the caller. Call it before a step that another thread
/// can observe. Endpoint calls and mutexes do so by themselves.
void order();

/// What a thread's time counts as on the critical path. Only `compute` follows `--cpu-speed`.
enum class Work : std::uint8_t { compute, protocol, miss, lock, barrier };
/// The change took place `ago` of the host's CPU time before the call, as with a trap.
void begin(Work work, std::chrono::nanoseconds ago = {});
/// Says more of the work that the caller began last. `object` is the address that missed, the lock
/// or the barrier.
void amend(Work work, std::uintptr_t object);

/// The caller has started as that worker, or has come to a barrier. With -1 it has ended. A run
/// with a reference charges each such epoch no more computing than it took there.
void begin_epoch(int worker);
/// The caller takes a lock, a chunk of a loop or the like. More of those allow more computing.
void count_step();

/// `restart` begins the timed part and forgets the earlier ones.
enum class Edge : std::uint8_t { begin, restart, end };
/// `instant` is on the monotonic clock.
void mark_timed_part(Edge edge, std::chrono::nanoseconds instant);

/// The caller only does chores. It takes up no core, and its waits do not rule out a deadlock.
void become_background();

/// The caller is about to take access to pages away, which interrupts the node's other busy cores.
void charge_shootdown();

/// For a runtime that wraps the C library's timers to run them in another process. It then gets the
/// program's calls, and in that process calls `timer_call` where it would call the C library.
void relay_timer_calls();
/// The version of a function such as `alarm` that runs on the virtual clock. Null in real time.
void* timer_call(std::string_view name);

/// The signal that stops a thread which has run ahead, and so should not be blocked. Zero for none.
int tick_signal();
/// Whether the caller has been interrupted in the simulation's own code.
bool is_inside();

/// While it lives, the caller's clock stands still.
class Unclocked {
 public:
  Unclocked();
  ~Unclocked();
  Unclocked(const Unclocked&) = delete;
  Unclocked& operator=(const Unclocked&) = delete;

 private:
  bool stopped_ = false;
};

/// While this lives, the caller takes turns with the other threads of its node in the order of
/// their clocks, even if it holds a mutex.
class Interleaved {
 public:
  Interleaved();
  ~Interleaved();
  Interleaved(const Interleaved&) = delete;
  Interleaved& operator=(const Interleaved&) = delete;

 private:
  int steps_ = 0;
};

}  // namespace multiedge::virtual_time

// What every part of a distributed program's runtime stands on: threads with shared stacks, teams
// of them, and the ways into the runtime and to node 0.
//
// The program's code, and this library's when the program calls it, runs on a shared stack, where
// `in_program()` is true. The functions of edgedsm.h may be called from there.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <span>

#include "linux/memory/extents.hpp"
#include "linux/signals/handler_relay.hpp"
#include "linux/stacks.hpp"
#include "multiedge/virtual_time.hpp"

namespace edgedsm {
struct Runtime;
}

namespace edgedsm::distribute {

struct ThisNode {
  /// Null until just before the program's constructors.
  Runtime* runtime = nullptr;
  int number = 0;
  int nodes = 1;
  int slots = 1;
  const Extents* extents = nullptr;
};
[[gnu::visibility("hidden")]] inline constinit ThisNode this_node;

/// Calls a copy of `step` with the `Runtime`, on the private stack. Capture by value: the runtime
/// must not touch shared memory, the caller's stack included, while it holds a mutex or waits.
auto in_runtime(const auto& step) {
  return on_private_stack([step] {
    multiedge::virtual_time::order();
    const Running running(Running::runtime);
    return step(*this_node.runtime);
  });
}

/// Whether the address is in the shared heap, which holds the stacks, or among the statics of the
/// program or its libraries.
inline bool is_shared(const volatile void* address) {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  return at - shared_stacks.begin < shared_stacks.bytes ||
         (this_node.extents != nullptr && this_node.extents->find(address) != nullptr);
}

/// Zeroed memory of this node's alone, for `free`.
inline void* private_allocate(std::size_t bytes) {
  return on_private_stack([bytes] { return std::calloc(1, bytes); });
}

/// Runs `body(argument)` on node 0, on a private stack, and carries `errno` there and back. It sees
/// the caller's writes and the caller sees its own. One thread's calls all run on one thread there.
void on_node_zero(void (*body)(void*), void* argument);
/// The same from a shared stack, where `callable` may capture by reference.
template <class F>
void on_node_zero(const F& callable) {
  on_node_zero([](void* given) { (*static_cast<const F*>(given))(); }, const_cast<F*>(&callable));
}

/// Runs `body(argument)` as `on_node_zero` does, but on each node in turn, from node 0 up. Each
/// sees the writes of those before it, and the caller gets the `errno` of node 0.
void on_every_node(void (*body)(void*), void* argument);
template <class F>
void on_every_node(const F& callable) {
  on_every_node([](void* given) { (*static_cast<const F*>(given))(); }, const_cast<F*>(&callable));
}

/// The stack that a thread gets unless it asks for more: `ulimit -s`. If that is unlimited, it is 1
/// GiB, or less so that the slots' stacks fill no more than a quarter of the heap.
std::size_t program_stack_bytes();
/// The calling thread's shared stack.
struct StackRange {
  std::byte* low;
  std::size_t bytes;
};
StackRange own_stack();

/// Starts a worker with fresh thread-locals, and returns its number. It inherits the caller's
/// signal mask unless it is given one. It takes the next slot, or keeps apart from those of its
/// `routine`.
int start_thread(void (*body)(void*), void* argument, std::size_t stack_bytes = 0,
                 std::optional<SignalSet> mask = {}, std::uintptr_t routine = 0);
void join_thread(int worker);
void detach_thread(int worker);

inline constexpr std::size_t most_team_argument_bytes = 128;
using TeamBody = void (*)(void* argument, int thread_number);
struct TeamOptions {
  /// The code address under which the statistics show the team's time.
  const void* region = nullptr;
  std::size_t stack_bytes = 0;
  /// `body` ends with a `team_barrier` after which it writes nothing shared, so no other is needed.
  bool ends_with_barrier = false;
};
/// Runs `body` on `size` threads that fill the job's slots, the caller being number 0, and returns
/// when all have. Each gets a copy of the bytes at `argument`, which travel with the start, in
/// private memory. A number keeps its thread-locals from one of the caller's teams to the next. A
/// thread of a team may not call this.
void run_team(int size, TeamBody body, const void* argument, std::size_t bytes,
              const TeamOptions& options = {});
/// What a thread can do while it waits at a barrier.
struct IdleWork {
  /// Any thread may call it, and it reads only private memory. Whoever makes it true wakes the
  /// node's `Waiter`.
  bool (*is_there)(void*) = nullptr;
  /// Runs as program code. It must publish its own writes, and return soon once all have arrived.
  void (*run)(void*) = nullptr;
  void* argument = nullptr;
};
/// A barrier of the caller's team, which returns whether any thread voted. All give `idle`, or
/// none.
bool team_barrier(bool vote = false, const IdleWork& idle = {});
/// Where a thread of the caller's team runs.
int team_node_of(int thread_number);
/// The caller's team runs on no node but the first so many.
int team_nodes();

/// If it is set, the worker calls it once the program's thread has ended, and clears it. A worker
/// goes on to run other threads, and this library's thread-locals are the worker's.
[[gnu::visibility(
    "hidden")]] inline constinit thread_local std::add_pointer_t<void()> at_thread_end = nullptr;

/// A static one of these has `begin` called on every node, before any message can come.
struct AtStart {
  explicit AtStart(void (*given)(Runtime&)) : begin(given), next(std::exchange(first, this)) {}

  void (*begin)(Runtime&);
  const AtStart* next;
  [[gnu::visibility("hidden")]] static inline constinit const AtStart* first = nullptr;
};

/// A static one of these has `prepare` called on the private stack of each of the program's threads
/// as it starts, `main` being the first, and of each thread that runs other nodes' calls.
struct BeforeThread {
  explicit BeforeThread(void (*given)()) : prepare(given), next(std::exchange(first, this)) {}
  static void prepare_all() {
    for (const BeforeThread* part = first; part != nullptr; part = part->next) part->prepare();
  }

  void (*prepare)();
  const BeforeThread* next;
  [[gnu::visibility("hidden")]] static inline constinit const BeforeThread* first = nullptr;
};

}  // namespace edgedsm::distribute

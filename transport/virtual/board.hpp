// The simulation's books, in memory that the launcher and all nodes map: each thread's clock, what
// it waits for, and the frames that are on the wire. A program's data is here only inside frames.
#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <span>

#include "link/system.hpp"
#include "virtual/plan.hpp"

namespace multiedge::virtual_time {

/// The descriptor of the board, in a node's environment.
inline constexpr const char* board_variable = "EDGEDSM_BOARD_FD";

/// The step of another thread that ended a wait.
struct Origin {
  /// That thread's number in the journal. Zero if there was none.
  std::uint32_t thread = 0;
  Time at{};
  /// How much of the time since was spent on the wire.
  Time wire{};
};

using SourceId = std::uint8_t;

/// What a descriptor is in real time: a link, an alarm, a bell, or a set of others.
struct Source {
  bool used = false;
  Time ready_at = never;
  Origin origin;
  /// When a set last gained a member.
  Time not_before{};
  std::uint8_t member_count = 0;
  std::array<SourceId, max_links + 2> members{};
};

/// What an idle thread waits for: the first of these.
struct Wish {
  std::uint8_t source_count = 0;
  std::array<SourceId, 2> sources{};
  /// A `wake` of this address.
  const void* address = nullptr;
  Time deadline = never;
  /// A thread that spins needs no waking.
  bool spins = false;
  /// The critical path stays with a thread that waits for a mutex of the runtime's. The holder may
  /// only have woken for a timer, and its sleep before that has delayed nobody.
  bool for_mutex = false;
};

/// Up to these times a thread needs to ask nobody.
struct Horizons {
  /// For a step that looks at the links.
  Time listening{};
  /// For any other. A frame cannot affect such a step before it has woken another thread.
  Time deaf{};
};

struct ThreadRecord {
  enum class State : std::uint8_t {
    unused,
    /// Its clock is at least `clock`.
    running,
    /// It goes on once nobody can act before `clock - slack`.
    ordered,
    /// It waits for `wish`.
    idle,
    /// It waits in the C library for another thread of its node, at `wish.address`.
    away,
    /// It waits for something that the simulation cannot see, such as input or a real timeout.
    outside,
  };
  /// A service thread takes its time from a worker if the node has no core to spare.
  enum class Role : std::uint8_t { worker, service, background };
  enum Turn : std::uint32_t { awaited, awaited_asleep, given };

  State state = State::unused;
  Role role = Role::worker;
  Time clock{};
  Time slack{};
  /// The time at which its last wait ended.
  Time given_at{};
  /// Whether the step that it waits to take looks at the links.
  bool listens = true;
  Horizons horizons;
  Wish wish;
  Origin origin;
  std::atomic<std::uint32_t> turn = given;
  /// Its wait in the C library has ended, and it needs the board's lock to say so.
  std::atomic<bool> is_coming_back = false;
  /// Totals: what it has lost to service threads and shootdowns, and its own CPU time.
  std::atomic<Time> preempted{};
  std::atomic<Time> busy{};
  // These mean something only in the thread's own process.
  pthread_t handle{};
  pid_t id = 0;
  clockid_t cpu_clock = 0;
  timer_t tick_timer{};
  /// A timer's signal that has cut its sleep short, and that it has yet to raise.
  siginfo_t signal{};

  void lose(Time time) {
    clock += time;
    preempted.store(preempted.load() + time);
  }
  /// Whether it is in a sleep of the program's own.
  bool takes_signal() const { return state == State::idle && wish.address == this; }
  bool is_active() const { return state == State::running || state == State::ordered; }
};

struct NodeRecord {
  static constexpr std::size_t max_threads = 2048;

  /// Its process has ended.
  bool retired = false;
  /// How many workers want a core, and when they last stopped filling all of them.
  std::atomic<std::size_t> active_workers = 0;
  Time core_freed_at{};
  /// How many of its threads the host is running.
  std::atomic<std::size_t> running = 0;
  /// When a timer of the program's last expired. A wait that it may have ended ends no earlier.
  std::atomic<Time> timer_expired_at{};
  /// The CPU time of threads that have ended.
  Time ended_busy{};
  std::array<Source, 4 * max_links + 64> sources{};
  /// Only this many records have ever been used, and the memory of the others is untouched.
  std::size_t thread_count = 0;

  std::span<ThreadRecord> threads() {
    return {reinterpret_cast<ThreadRecord*>(this + 1), thread_count};
  }
};

struct Books {
  Plan plan;
  /// Zero, or who holds the lock on everything here, and whether anyone sleeps for it.
  std::atomic<std::uint32_t> lock = 0;
  /// The job has failed, and its threads may end without regard to order.
  std::atomic<bool> abandoned = false;
  /// Nobody can act before this time.
  std::atomic<Time> floor{};
  /// Counts the times that the lock was taken by a node.
  std::atomic<std::uint64_t> steps = 0;
  /// Nodes that have come to the exchange that is under way.
  std::size_t meeting = 0;
  std::atomic<std::uint32_t> journal_threads = 0;
  std::atomic<std::size_t> journal_chunks = 0;
  /// For each node: the earliest time at which it can act, and what must be safe for its next
  /// waiting thread to go on.
  std::array<Time, max_nodes> earliest{};
  std::array<Time, max_nodes> wanted{};
};

/// One process's view of the memory.
class Board {
 public:
  /// Makes a new board, whose descriptor children inherit.
  explicit Board(const Plan& plan);
  /// Maps the board that a launcher made.
  explicit Board(int descriptor);

  int descriptor() const { return file_.get(); }
  Books& books() const { return *reinterpret_cast<Books*>(memory_.data()); }
  const Plan& plan() const { return books().plan; }
  NodeRecord& node(std::size_t node) const;
  /// For `Wire` and `Journal` to lay out. They start as zeros.
  std::byte* port_memory(std::size_t node, std::size_t link) const;
  std::byte* journal_memory() const { return memory_.data() + layout_.journal; }

  /// `holder` is a node, or `max_nodes` for the launcher.
  bool try_lock(std::size_t holder) const;
  void lock(std::size_t holder) const;
  void unlock() const;
  /// Frees the lock if `holder`, whose process has ended, took it along.
  void break_lock(std::size_t holder) const;

 private:
  /// Offsets and sizes, in bytes.
  struct Layout {
    explicit Layout(const Plan& plan);
    std::size_t nodes;
    std::size_t node_bytes;
    std::size_t ports;
    std::size_t port_bytes;
    std::size_t journal;
    std::size_t bytes;
  };

  Descriptor file_;
  Layout layout_;
  Mapping memory_;
};

/// A futex in shared memory. The wait returns false if `patience` ran out.
bool sleep_on(std::atomic<std::uint32_t>& word, std::uint32_t value, Time patience = never);
void wake_sleeper(std::atomic<std::uint32_t>& word);

inline void pause_processor() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace multiedge::virtual_time

// One thread's virtual clock, and the ways in which that thread waits for its turn.
#pragma once

#include <csignal>

#include "multiedge/quiet_arithmetic.hpp"
#include "virtual/epoch_book.hpp"
#include "virtual/journal.hpp"
#include "virtual/scheduler.hpp"
#include "virtual/stopwatch.hpp"

namespace multiedge::virtual_time {

/// This process's place in the job.
struct Seat {
  const Board* board = nullptr;
  const EpochBook* epochs = nullptr;
  std::size_t node = 0;
  /// What a lap costs by itself.
  Time lap_cost{};
  /// Threads that wait for a mutex, so that an unlock need not look for them if there are none.
  std::atomic<int> mutex_waiters = 0;
  /// Set by the library that wraps the C library's clocks and waits.
  bool preloaded = false;
  /// The tick's handler is in place, and the program may not replace it.
  bool has_tick_handler = false;
  /// That library's side of `timer_call`.
  void* (*timer_call)(std::string_view name) = nullptr;
  bool timer_calls_are_relayed = false;
};
/// Global, since signal handlers and the C library's wrappers need it.
extern constinit Seat seat;

/// Joins the launcher's board, if there is one, and gives the calling thread a clock.
void take_seat(std::size_t node);

/// All calls are for the thread itself.
class ThreadClock {
 public:
  using State = ThreadRecord::State;
  using Role = ThreadRecord::Role;

  /// The caller's clock. Null in real time, and in a handler that has interrupted the simulation.
  static ThreadClock* own() { return own_ != nullptr && !own_->inside_ ? own_ : nullptr; }
  /// The same, but it gives a clock to a thread that was made behind the wrappers' back.
  static ThreadClock& needed();
  static bool is_inside() { return own_ != nullptr && own_->inside_; }
  /// The time as the caller knows it, even if it has no clock or cannot use it.
  static Time best_now();
  /// Holds time back for a thread that is about to be made. Null if the node has too many.
  ThreadRecord* reserve_child();
  /// Without a handle, the thread could not be made.
  void settle_child(ThreadRecord& child, std::optional<pthread_t> handle);
  /// In the new thread. The clock lasts until the thread ends.
  static void start(ThreadRecord& record);

  /// The simulation's own work, which takes no virtual time.
  class Inside {
   public:
    explicit Inside(ThreadClock& clock) : clock_(clock) { clock.enter(); }
    ~Inside() { clock_.leave(); }
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;

   private:
    ThreadClock& clock_;
  };
  void enter();
  void leave();

  Time now();
  /// As of the last reading.
  Time time() const { return now_; }
  Origin here() const { return {journal_.thread(), now_}; }
  /// The caller has taken the mutex, or is about to let it go.
  void begin_hold(const void* mutex);
  void end_hold(const void* mutex);
  /// Whether another thread holds the mutex in virtual time, although the caller does on the host.
  bool is_held_by_another(const void* mutex) const;
  Time preempted() const { return preempted_; }
  /// Work that is not executed.
  void charge(Time cost);
  /// The caller has made something happen at `time`, which others may answer.
  void lower_horizon(Time time) {
    horizons_ = {std::min(horizons_.listening, time), std::min(horizons_.deaf, time)};
  }

  /// Lets others know how far the clock has come.
  void show(Scheduler& scheduler) { publish(scheduler, State::running); }

  /// Does nothing within a step. `listens`: what follows looks at the links.
  void order(bool listens = false);
  /// Waits for its turn even within a step, since the caller spins for another thread.
  void yield();
  /// A step, such as the holding of a mutex, runs to its end without waiting for its turn again.
  void begin_step() { ++steps_; }
  void end_step() { steps_ -= steps_ > 0 ? 1 : 0; }
  int exchange_steps(int steps) { return std::exchange(steps_, steps); }
  /// A pass of the engine is a step, and no part of the program's own computing.
  void begin_pass(bool listens);
  void end_pass();

  /// Returns at once unless `word`, if given, is still `seen`.
  void idle(const Wish& wish, const std::atomic<std::uint32_t>* word = nullptr,
            std::uint32_t seen = 0);
  void sleep_until(Time deadline);
  /// Ends the `idle` of every thread that waits for `address`.
  void wake(const void* address);
  /// Moves the clock on to another thread's step, whose result the caller has seen.
  void catch_up(Origin origin);

  // Waits that the C library carries out: thread_away.cpp.

  /// Stops holding time back, unless `succeeds`, which must not block. Returns whether it has.
  bool go_away(State state, const void* address, Predicate succeeds);
  void come_back();
  /// Does `act`, which ends the wait of one or all threads that are away at `address`.
  void call_back(const void* address, bool all, Predicate act);
  /// Collective, with `come_back`: all nodes go on from the time at which the last has come.
  void meet();
  /// Whether a tick has interrupted the wait since the last call.
  bool take_interruption() { return std::exchange(interrupted_, false); }

  // What interrupts other threads: thread_interrupts.cpp.

  /// Charges a TLB shootdown to the caller and to the workers on the node's other cores.
  void shoot_down();
  /// A sleep of the program's. Returns the signal that has cut it short, for the caller to raise.
  std::optional<siginfo_t> sleep_unless_signalled(Time deadline);
  /// False if the thread is not in such a sleep.
  bool cut_sleep_short(ThreadRecord& thread, const siginfo_t& signal);
  /// `wake`, also for a signal handler that has interrupted the simulation. It is then put off
  /// until the thread leaves that.
  static void wake_from_anywhere(const void* address);

  void set_role(Role role);
  Role role() const { return record_.role; }
  bool runs_the_program() const {
    return record_.role == Role::background || (work_ == Work::compute && passes_ == 0);
  }
  void begin_work(Work work, Time ago);
  /// Ends an epoch. The next is that worker's, or nobody's if the number is negative.
  void begin_epoch(int worker);
  void count_step() { allowance_.count_step(); }
  void amend_work(Work work, std::uintptr_t object);
  void mark(Edge edge, Time instant);

 private:
  friend void take_seat(std::size_t node);

  explicit ThreadClock(ThreadRecord& record);
  ~ThreadClock();
  static ThreadRecord* add_record(Origin origin);
  static void finish(void* clock);

  /// Adds CPU time of the host's.
  void run_for(Time cpu);
  /// Adds the program's own computing.
  void compute_for(Time cpu);
  void absorb_preemption();
  Entry& note(const Entry& entry);
  /// Shows the clock, and the state that the thread goes into.
  void publish(Scheduler& scheduler, State state);
  void take_turn(Time slack, bool listens);
  void await_turn(Time patience);
  void resume();
  void note_woken(Time at, Origin origin);
  Time end_reading();
  void come_back_inside();
  void recall_at(const void* address, bool all);
  void recall(ThreadRecord& thread, Time at) const;

  // The timer that bounds the lead: thread_ticks.cpp.
  static void install_tick_handler();
  static void on_signal(int signal);
  void make_timers();
  void delete_timers();
  /// Sets the timer, unless it is running fast enough for what the thread does.
  void keep_ticking();
  void start_ticking(Time interval);
  void stop_ticking();
  void on_tick();
  /// For a thread that is away: takes back a `call_back` that has not woken it.
  void check_recall();
  void show_progress();
  /// Counts a tick that has found the thread idle.
  bool stays_asleep();
  static void set_timer(timer_t timer, Time delay);
  /// Outside the program's own code a thread stops often by itself, and a tick only has to find it
  /// if it is blocked.
  static constexpr Time slow_tick_interval = 60ms;
  static Time tick_interval() { return seat.board->plan().lead / 2; }

  /// The other models of thread-local storage may call malloc on first use.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local ThreadClock* own_;

  const Board& board_ = *seat.board;
  NodeRecord& node_ = board_.node(seat.node);
  ThreadRecord& record_;
  Journal journal_{board_};
  Stopwatch stopwatch_;
  Allowance allowance_;
  int worker_ = -1;
  Time now_{};
  Horizons horizons_;
  Time busy_{};
  /// Of `busy_`, what a service thread has already taken from workers.
  Time busy_booked_{};
  Time preempted_{};
  int steps_ = 0;
  int passes_ = 0;
  Work work_ = Work::compute;
  Entry* work_entry_ = nullptr;
  int saved_errno_ = 0;
  QuietArithmetic arithmetic_;
  bool slept_ = false;

  // The tick's handler shares these with the code that it interrupts.
  volatile bool inside_ = true;
  volatile bool ticking_ = false;
  /// Between `go_away` and `come_back`.
  bool away_ = false;
  State away_as_ = State::away;
  bool interrupted_ = false;
  /// The ticks found it blocked in a call that has no wrapper.
  bool strayed_ = false;
  int quiet_ticks_ = 0;
  long switches_ = 0;
  bool ticks_slowly_ = false;
  /// Its last sleep for its turn outlasted a tick.
  bool sleeps_long_ = false;
  Time tick_due_{};
  timer_t cpu_timer_{};
  std::atomic<const void*> owed_wake_ = nullptr;
};

/// Lasts as long as an exchange, which takes no virtual time once all nodes have come to it.
class Meeting {
 public:
  Meeting() {
    if (is_on()) ThreadClock::needed().meet();
  }
  ~Meeting() {
    if (is_on()) ThreadClock::needed().come_back();
  }
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;
};

}  // namespace multiedge::virtual_time

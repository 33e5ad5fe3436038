#include "virtual/thread_clock.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "virtual/mutex_history.hpp"

namespace multiedge::virtual_time {

constinit Seat seat;
constinit thread_local ThreadClock* ThreadClock::own_ = nullptr;

namespace {

/// Its destructor ends a thread's clock.
pthread_key_t clock_key;
constinit MutexHistory mutex_history;

void order_against_handlers() { std::atomic_signal_fence(std::memory_order_seq_cst); }

}  // namespace

void take_seat(std::size_t node) {
  const char* descriptor = std::getenv(board_variable);
  if (descriptor == nullptr) return;
  if (!seat.preloaded) {
    throw std::runtime_error(
        "--virtual-time needs the library that the launcher put in LD_PRELOAD: a wrapper must keep "
        "that variable, and the program must not be set-user-ID or have file capabilities");
  }
  // For as long as the process lives: threads may still be waiting on it when `main` returns.
  const Board* board = new Board(static_cast<int>(std::strtol(descriptor, nullptr, 10)));
  unsetenv(board_variable);
  seat.node = node;
  seat.board = board;
  if (board->plan().epoch_book >= 0) seat.epochs = new EpochBook(board->plan().epoch_book);
  pthread_key_create(&clock_key, ThreadClock::finish);
  pthread_atfork(nullptr, nullptr, [] {
    seat.board = nullptr;
    ThreadClock::own_ = nullptr;
  });
  ThreadClock::install_tick_handler();

  ThreadClock& clock = ThreadClock::needed();
  std::array<Time, 65> laps;
  for (Time& lap : laps) {
    const Time before = clock.now();
    lap = clock.now() - before;
  }
  std::ranges::sort(laps);
  seat.lap_cost = std::chrono::duration_cast<Time>(laps[laps.size() / 2] * board->plan().cpu_speed);
}

ThreadClock::ThreadClock(ThreadRecord& record) : record_(record) {
  own_ = this;
  make_timers();
  pthread_setspecific(clock_key, this);
  {
    const Scheduler scheduler(board_, seat.node);
    record.handle = pthread_self();
    record.id = gettid();
    pthread_getcpuclockid(pthread_self(), &record.cpu_clock);
  }
  slept_ = true;
  resume();
  work_entry_ = &note({.at = now_, .kind = Entry::Kind::work});
  leave();
}

ThreadClock::~ThreadClock() {
  order();
  enter();
  delete_timers();
  {
    Scheduler scheduler(board_, seat.node);
    recall_at(reinterpret_cast<const void*>(pthread_self()), true);
    node_.ended_busy += busy_;
    record_.busy = Time();
    publish(scheduler, State::unused);
  }
  own_ = nullptr;
}

void ThreadClock::start(ThreadRecord& record) { new ThreadClock(record); }

void ThreadClock::finish(void* clock) {
  // In a forked child the board is the parent's business.
  if (own_ != nullptr) delete static_cast<ThreadClock*>(clock);
}

ThreadRecord* ThreadClock::add_record(Origin origin) {
  Scheduler scheduler(*seat.board, seat.node);
  NodeRecord& node = seat.board->node(seat.node);
  const auto number = static_cast<std::size_t>(
      std::ranges::find(node.threads(), State::unused, &ThreadRecord::state) -
      node.threads().begin());
  if (number == NodeRecord::max_threads) return nullptr;
  node.thread_count = std::max(node.thread_count, number + 1);
  auto* record = new (&node.threads()[number]) ThreadRecord{
      .state = State::running, .clock = origin.at, .given_at = origin.at, .origin = origin};
  scheduler.refresh(seat.node);
  return record;
}

ThreadClock& ThreadClock::needed() {
  if (own_ != nullptr) return *own_;
  ThreadRecord* record = add_record({.at = seat.board->books().floor});
  if (record == nullptr) throw std::runtime_error("a node has too many threads for virtual time");
  start(*record);
  return *own_;
}

ThreadRecord* ThreadClock::reserve_child() {
  order();
  const Inside inside(*this);
  lower_horizon(now_);
  return add_record(here());
}

void ThreadClock::settle_child(ThreadRecord& child, std::optional<pthread_t> handle) {
  const Inside inside(*this);
  Scheduler scheduler(board_, seat.node);
  if (!handle) child.state = State::unused;
  // A join may come before the child has run. It cannot have ended, since that waits for its turn.
  if (handle) child.handle = *handle;
  scheduler.refresh(seat.node);
}

Time ThreadClock::best_now() {
  if (own_ == nullptr) return seat.board->books().floor;
  return own_->inside_ ? own_->now_ : own_->now();
}

void ThreadClock::enter() {
  inside_ = true;
  order_against_handlers();
  saved_errno_ = errno;
  arithmetic_.begin();
  run_for(stopwatch_.lap() - seat.lap_cost);
  quiet_ticks_ = 0;
  if (strayed_) come_back_inside();
}

void ThreadClock::leave() {
  keep_ticking();
  stopwatch_.skip(std::exchange(slept_, false));
  errno = saved_errno_;
  arithmetic_.end();
  order_against_handlers();
  inside_ = false;
  // A tick that came in the meantime has only taken note.
  keep_ticking();
  if (owed_wake_.load(std::memory_order_relaxed) != nullptr) wake(owed_wake_.exchange(nullptr));
}

Time ThreadClock::now() {
  if (strayed_) {
    const Inside rejoin(*this);
  }
  inside_ = true;
  order_against_handlers();
  // The handler of a timer's signal may read the clock in the middle of a wait.
  if (away_) now_ = std::max(now_, node_.timer_expired_at.load());
  // In real time a reading costs as much, so this lap is charged whole.
  run_for(stopwatch_.lap());
  return end_reading();
}

Time ThreadClock::end_reading() {
  const Time now = now_;
  order_against_handlers();
  inside_ = false;
  // A loop that does little but read the clock takes most of its ticks here.
  if (!ticking_ && !away_) on_tick();
  return now;
}

void ThreadClock::run_for(Time cpu) {
  if (away_) return;
  cpu = std::max(cpu, Time());
  const bool computes = work_ == Work::compute && passes_ == 0;
  computes ? compute_for(allowance_.charge(cpu)) : charge(cpu);
  if (record_.preempted.load(std::memory_order_relaxed) != preempted_) absorb_preemption();
}

void ThreadClock::compute_for(Time cpu) {
  const Plan& plan = board_.plan();
  if (plan.cpu_speed != 1) {
    QuietArithmetic arithmetic;  // a reading of the clock comes here without `enter`
    arithmetic.begin();
    const volatile Time::rep scaled =
        std::chrono::duration_cast<Time>(cpu / plan.cpu_speed).count();
    arithmetic.end();
    cpu = Time(scaled);
  }
  charge(cpu);
}

void ThreadClock::charge(Time cost) {
  record_.busy.store(busy_ += cost, std::memory_order_relaxed);
  // More workers than cores share them evenly.
  const auto cores = static_cast<Time::rep>(board_.plan().cores);
  const auto workers = static_cast<Time::rep>(node_.active_workers.load(std::memory_order_relaxed));
  now_ += workers > cores && record_.role == Role::worker ? cost * workers / cores : cost;
}

void ThreadClock::absorb_preemption() {
  const Time lost = record_.preempted.load() - preempted_;
  if (lost == Time()) return;
  preempted_ += lost;
  now_ += lost;
  note({.at = now_,
        .value = static_cast<std::uint64_t>(lost.count()),
        .kind = Entry::Kind::preempted});
}

Entry& ThreadClock::note(const Entry& entry) {
  const bool slow = journal_.is_at_end();
  Entry& noted = journal_.add(entry);
  if (slow) stopwatch_.skip(true);
  return noted;
}

void ThreadClock::publish(Scheduler& scheduler, State state) {
  absorb_preemption();
  if (record_.role == Role::service) {
    scheduler.preempt(seat.node, busy_ - std::exchange(busy_booked_, busy_));
  }
  record_.state = state;
  record_.clock = now_;
  record_.origin = {};
  if (!record_.is_active() && record_.role == Role::worker &&
      node_.active_workers == board_.plan().cores) {
    node_.core_freed_at = now_;
  }
  if (state == State::ordered || state == State::idle) record_.turn = ThreadRecord::awaited;
  scheduler.refresh(seat.node);
}

void ThreadClock::begin_hold(const void* mutex) {
  inside_ = true;
  order_against_handlers();
  run_for(stopwatch_.lap() - seat.lap_cost);
  mutex_history.begin_hold(mutex, now_);
  stopwatch_.skip(false);
  end_reading();
}

bool ThreadClock::is_held_by_another(const void* mutex) const {
  return mutex_history.is_held(mutex, now_);
}

void ThreadClock::end_hold(const void* mutex) {
  inside_ = true;
  order_against_handlers();
  run_for(stopwatch_.lap() - seat.lap_cost);
  now_ = mutex_history.end_hold(mutex, now_);
  stopwatch_.skip(false);
  end_reading();
}

void ThreadClock::order(bool listens) {
  if (steps_ != 0 || away_) return;
  inside_ = true;
  order_against_handlers();
  run_for(stopwatch_.lap() - seat.lap_cost);
  const Time horizon = listens ? horizons_.listening : horizons_.deaf;
  if (end_reading() - board_.plan().slack > horizon || strayed_) {
    const Inside inside(*this);
    take_turn({}, listens);
  }
}

void ThreadClock::yield() {
  if (away_) return;
  const Inside inside(*this);
  charge(from_seconds(board_.plan().machine.system_call));
  // The worker that a service thread spins for gets its core back.
  busy_booked_ = busy_;
  take_turn({}, true);
}

void ThreadClock::take_turn(Time slack, bool listens) {
  {
    Scheduler scheduler(board_, seat.node);
    if (board_.books().abandoned) return;
    record_.slack = slack;
    record_.listens = listens;
    publish(scheduler, State::ordered);
  }
  // A tick may have stopped this thread with a lock of the C library's that an earlier one needs.
  await_turn(slack == Time() ? never : Time(500ms));
  resume();
}

void ThreadClock::await_turn(Time patience) {
  std::atomic<std::uint32_t>& turn = record_.turn;
  if (turn == ThreadRecord::given) return;
  if (board_.plan().host_has_room) {
    // The node's threads share a core of the host, so spin only while none of them needs it.
    const Time give_up_at = host_clock(CLOCK_MONOTONIC) + 100us;
    while (turn != ThreadRecord::given && node_.running.load(std::memory_order_relaxed) == 0 &&
           host_clock(CLOCK_MONOTONIC) < give_up_at) {
      pause_processor();
    }
  }
  std::uint32_t awaited = ThreadRecord::awaited;
  if (!turn.compare_exchange_strong(awaited, ThreadRecord::awaited_asleep)) return;
  slept_ = true;
  // A tick that wakes a sleeper for nothing costs more than setting the timer twice.
  if (sleeps_long_ && ticking_ && !ticks_slowly_) start_ticking(slow_tick_interval);
  const Time fell_asleep_at = host_clock(CLOCK_MONOTONIC);
  while (turn != ThreadRecord::given) {
    const std::uint64_t steps = board_.books().steps;
    if (sleep_on(turn, ThreadRecord::awaited_asleep, patience)) continue;
    Scheduler scheduler(board_, seat.node);
    if (turn == ThreadRecord::given || board_.books().steps - steps > board_.plan().nodes) continue;
    scheduler.give_turn(record_);
    scheduler.refresh(seat.node);
  }
  sleeps_long_ = host_clock(CLOCK_MONOTONIC) - fell_asleep_at > tick_interval() / 2;
}

void ThreadClock::resume() {
  const Time given = record_.given_at;
  if (record_.origin.thread != 0 && given > now_) note_woken(given, record_.origin);
  now_ = std::max(now_, given);
  absorb_preemption();
  horizons_ = record_.horizons;
}

void ThreadClock::note_woken(Time at, Origin origin) {
  note({.at = at,
        .value = static_cast<std::uint64_t>(origin.at.count()),
        .detail = static_cast<std::uint32_t>(std::min<Time::rep>(origin.wire.count(), UINT32_MAX)),
        .thread = origin.thread,
        .kind = Entry::Kind::woken});
}

void ThreadClock::begin_pass(bool listens) {
  steps_ == 0 ? order(listens) : static_cast<void>(now());
  ++steps_;
  ++passes_;
}

void ThreadClock::end_pass() {
  if (work_ == Work::compute) now();
  --passes_;
  end_step();
}

void ThreadClock::idle(const Wish& wish, const std::atomic<std::uint32_t>* word,
                       std::uint32_t seen) {
  const Inside inside(*this);
  {
    Scheduler scheduler(board_, seat.node);
    if (word != nullptr && word->load() != seen) return;
    record_.wish = wish;
    record_.slack = {};
    record_.listens = true;
    publish(scheduler, State::idle);
  }
  await_turn(never);
  resume();
}

void ThreadClock::sleep_until(Time deadline) {
  order();
  // The program's own sleeps are exact, so that they can stand for work.
  const bool service = record_.role == Role::service;
  idle({.deadline = service ? deadline + timer_slack : deadline, .spins = !service});
}

void ThreadClock::wake(const void* address) {
  const Inside inside(*this);
  Scheduler scheduler(board_, seat.node);
  bool any_asleep = false;
  for (ThreadRecord& thread : node_.threads()) {
    if (thread.state != State::idle || thread.wish.address != address) continue;
    if (thread.wish.deadline <= now_) continue;
    thread.wish.deadline = now_;
    thread.origin = thread.wish.for_mutex ? Origin() : here();
    any_asleep |= !thread.wish.spins;
    lower_horizon(now_);
  }
  if (any_asleep) charge(from_seconds(board_.plan().machine.system_call));
  scheduler.refresh(seat.node);
}

void ThreadClock::catch_up(Origin origin) {
  if (origin.at <= now_) return;
  const Inside inside(*this);
  if (origin.at <= now_) return;
  note_woken(origin.at, origin);
  now_ = origin.at;
}

void ThreadClock::set_role(Role role) {
  const Inside inside(*this);
  Scheduler scheduler(board_, seat.node);
  record_.role = role;
  work_ = Work::protocol;
  // On the critical path its time counts as whatever it serves.
  work_entry_->kind = Entry::Kind::nothing;
  busy_booked_ = busy_;
  scheduler.refresh(seat.node);
}

void ThreadClock::begin_work(Work work, Time ago) {
  if (record_.role != Role::worker) return;
  inside_ = true;
  order_against_handlers();
  const Time lap = stopwatch_.lap() - seat.lap_cost;
  ago = std::clamp(ago, Time(), std::max(lap, Time()));
  run_for(lap - ago);
  work_ = work;
  work_entry_ = &note({.at = now_,

                       .detail = static_cast<std::uint8_t>(work),
                       .kind = Entry::Kind::work});
  run_for(ago);
  end_reading();
  if (work == Work::compute && ticks_slowly_) {
    const Inside speeds_up(*this);
  }
}

void ThreadClock::begin_epoch(int worker) {
  if (seat.epochs == nullptr) return;
  inside_ = true;
  order_against_handlers();
  run_for(stopwatch_.lap() - seat.lap_cost);
  compute_for(allowance_.end_epoch());
  if (std::exchange(worker_, worker) != worker)
    allowance_.follow(worker >= 0 ? &seat.epochs->worker(worker) : nullptr);
  stopwatch_.skip(false);
  end_reading();
}

void ThreadClock::amend_work(Work work, std::uintptr_t object) {
  work_entry_->detail = static_cast<std::uint8_t>(work);
  work_entry_->value = object;
}

void ThreadClock::mark(Edge edge, Time instant) {
  const Inside inside(*this);
  note({.at = now_,
        .value = static_cast<std::uint64_t>(instant.count()),
        .detail = static_cast<std::uint8_t>(edge),
        .kind = Entry::Kind::edge});
}

}  // namespace multiedge::virtual_time

// Threads, and the ways in which they wait for each other, in virtual time. The C library still
// does the waiting; the wrappers put each step in order and say when the wait ends.
#include <pthread.h>
#include <semaphore.h>

#include <memory>

#include "next.hpp"

using namespace multiedge;
using namespace multiedge::virtual_time;
using State = ThreadRecord::State;

namespace {

struct Birth {
  void* (*body)(void*);
  void* argument;
  ThreadRecord* record;
};

void* run_with_clock(void* given) {
  const Birth birth = *std::unique_ptr<Birth>(static_cast<Birth*>(given));
  ThreadClock::start(*birth.record);
  return birth.body(birth.argument);
}

constexpr auto never_succeeds = [] { return false; };

/// Calls `wait` unless `succeeds`, and gives zero if it does.
int wait_away(ThreadClock& clock, State state, const void* address, Predicate succeeds,
              const auto& wait) {
  if (!clock.go_away(state, address, succeeds)) return 0;
  // The wait may also end by the thread's cancellation.
  struct Return {
    ThreadClock& clock;
    ~Return() { clock.come_back(); }
  } const back{clock};
  return wait();
}

/// A deadline on a virtual clock, as one that is equally far off on the host's.
class Timeout {
 public:
  Timeout(clockid_t clock, const timespec& deadline) : host_(deadline) {
    if (!is_valid(deadline)) return;
    const Time left = std::max(time_of(deadline) - read(clock).value_or(Time()), Time());
    host_ = timespec_of(host_clock(clock) + left);
    virtual_ = ThreadClock::best_now() + left;
  }
  const timespec* on_host() const { return &host_; }
  /// The program must find that its deadline has passed.
  void expire(ThreadClock& clock) const {
    if (clock.role() != ThreadRecord::Role::background) clock.sleep_until(virtual_);
  }

 private:
  timespec host_;
  Time virtual_{};
};

/// Faults in the object if it lies in the DSM's memory, which must not happen under the board's
/// lock.
void touch(void* object) { __atomic_fetch_or(static_cast<char*>(object), 0, __ATOMIC_RELAXED); }

/// How many unlocks there have been while some thread was waiting.
constinit std::atomic<std::uint32_t> contended_unlocks{0};

void wake_idle_waiters(ThreadClock& clock, pthread_mutex_t* mutex) {
  ++contended_unlocks;
  clock.wake(mutex);
}

void call_mutex_waiters(ThreadClock& clock, pthread_mutex_t* mutex) {
  if (seat.mutex_waiters == 0) return;
  clock.call_back(mutex, true, never_succeeds);
  wake_idle_waiters(clock, mutex);
}

/// The runtime's mutexes are often contended, and with a wait in the C library only a tick could
/// tell which of the waiters has won. So their waiters wait on the board.
void idle_until_locked(ThreadClock& clock, pthread_mutex_t* mutex) {
  for (std::uint32_t seen = contended_unlocks; MULTIEDGE_NEXT(pthread_mutex_trylock)(mutex) != 0;
       seen = contended_unlocks) {
    // The deadline is for a holder that has no clock, and so wakes nobody.
    clock.idle({.address = mutex, .deadline = clock.time() + 1ms, .for_mutex = true},
               &contended_unlocks, seen);
  }
}

int wait_for_condition(ThreadClock& clock, State state, pthread_cond_t* condition,
                       pthread_mutex_t* mutex, const auto& wait) {
  clock.end_hold(mutex);
  call_mutex_waiters(clock, mutex);
  const int error = wait_away(clock, state, condition, never_succeeds, wait);
  clock.begin_hold(mutex);
  return error;
}

int wait_for_condition_until(ThreadClock& clock, pthread_cond_t* condition, pthread_mutex_t* mutex,
                             clockid_t id, const timespec& deadline) {
  const Timeout timeout(id, deadline);
  const int error = wait_for_condition(clock, State::outside, condition, mutex, [&] {
    return MULTIEDGE_NEXT(pthread_cond_clockwait)(condition, mutex, id, timeout.on_host());
  });
  if (error != ETIMEDOUT) return error;
  pthread_mutex_unlock(mutex);
  timeout.expire(clock);
  pthread_mutex_lock(mutex);
  return error;
}

/// Does `act`, which ends the wait of one or all threads at `object`.
int signal_at(void* object, bool all, const auto& act) {
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return act();
  clock->order();
  touch(object);
  int result = 0;
  clock->call_back(object, all, [&] { return (result = act()) == 0; });
  return result;
}

}  // namespace

extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return MULTIEDGE_NEXT(pthread_create)(thread, attributes, body, argument);
  std::unique_ptr<Birth> birth(new (std::nothrow) Birth{body, argument, nullptr});
  if (birth) birth->record = clock->reserve_child();
  if (!birth || birth->record == nullptr) return EAGAIN;
  ThreadRecord& record = *birth->record;
  // The child holds time back from now on, so this thread must not wait for it before it exists.
  clock->begin_step();
  Birth* const given = birth.release();
  const int error = MULTIEDGE_NEXT(pthread_create)(thread, attributes, run_with_clock, given);
  clock->end_step();
  if (error != 0) birth.reset(given);
  clock->settle_child(record, error == 0 ? std::optional(*thread) : std::nullopt);
  return error;
}

int pthread_join(pthread_t thread, void** result) {
  const auto join = [&] { return MULTIEDGE_NEXT(pthread_join)(thread, result); };
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return join();
  clock->order();
  bool ended = false;
  const auto has_ended = [&] {
    return ended = std::ranges::none_of(
               seat.board->node(seat.node).threads(), [&](const ThreadRecord& record) {
                 return record.state != State::unused && record.handle == thread;
               });
  };
  const int error =
      wait_away(*clock, State::away, reinterpret_cast<const void*>(thread), has_ended, join);
  return ended ? join() : error;
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return MULTIEDGE_NEXT(pthread_mutex_trylock)(mutex);
  clock->order();
  clock->begin_step();
  int error = MULTIEDGE_NEXT(pthread_mutex_trylock)(mutex);
  if (error == 0 && clock->is_held_by_another(mutex)) {
    MULTIEDGE_NEXT(pthread_mutex_unlock)(mutex);
    call_mutex_waiters(*clock, mutex);
    error = EBUSY;
  }
  error == 0 ? clock->begin_hold(mutex) : clock->end_step();
  return error;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  const auto lock = [&] { return MULTIEDGE_NEXT(pthread_mutex_lock)(mutex); };
  const auto try_lock = [&] { return MULTIEDGE_NEXT(pthread_mutex_trylock)(mutex); };
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return lock();
  clock->order();
  clock->begin_step();
  int error = try_lock();
  if (error == EBUSY) {
    ++seat.mutex_waiters;
    if (clock->runs_the_program()) {
      error = wait_away(*clock, State::away, mutex, [&] { return try_lock() == 0; }, lock);
    } else {
      idle_until_locked(*clock, mutex);
      error = 0;
    }
    --seat.mutex_waiters;
  }
  error == 0 ? clock->begin_hold(mutex) : clock->end_step();
  return error;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  const auto unlock = [&] { return MULTIEDGE_NEXT(pthread_mutex_unlock)(mutex); };
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return unlock();
  clock->end_hold(mutex);
  int error = 0;
  if (seat.mutex_waiters != 0) {
    clock->call_back(mutex, true, [&] { return (error = unlock()) == 0; });
    wake_idle_waiters(*clock, mutex);
  } else {
    error = unlock();
    call_mutex_waiters(*clock, mutex);
  }
  clock->end_step();
  return error;
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  const auto wait = [&] { return MULTIEDGE_NEXT(pthread_cond_wait)(condition, mutex); };
  ThreadClock* clock = ThreadClock::own();
  return clock == nullptr ? wait()
                          : wait_for_condition(*clock, State::away, condition, mutex, wait);
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t id,
                           const timespec* deadline) {
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr)
    return MULTIEDGE_NEXT(pthread_cond_clockwait)(condition, mutex, id, deadline);
  return wait_for_condition_until(*clock, condition, mutex, id, *deadline);
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* deadline) {
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return MULTIEDGE_NEXT(pthread_cond_timedwait)(condition, mutex, deadline);
  // A condition does not tell which clock it was made for, but the two are decades apart.
  const bool calendar = time_of(*deadline) > seat.board->plan().calendar_offset / 2;
  return wait_for_condition_until(*clock, condition, mutex,
                                  calendar ? CLOCK_REALTIME : CLOCK_MONOTONIC, *deadline);
}

int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  return signal_at(condition, false,
                   [&] { return MULTIEDGE_NEXT(pthread_cond_signal)(condition); });
}

int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  return signal_at(condition, true,
                   [&] { return MULTIEDGE_NEXT(pthread_cond_broadcast)(condition); });
}

int sem_post(sem_t* semaphore) noexcept {
  return signal_at(semaphore, false, [&] { return MULTIEDGE_NEXT(sem_post)(semaphore); });
}

int sem_wait(sem_t* semaphore) {
  const auto wait = [&] { return MULTIEDGE_NEXT(sem_wait)(semaphore); };
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return wait();
  clock->order();
  touch(semaphore);
  return wait_away(
      *clock, State::away, semaphore, [&] { return sem_trywait(semaphore) == 0; }, wait);
}

int sem_clockwait(sem_t* semaphore, clockid_t id, const timespec* deadline) {
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) {
    return MULTIEDGE_NEXT(sem_clockwait)(semaphore, id,
                                         is_on() ? Timeout(id, *deadline).on_host() : deadline);
  }
  clock->order();
  touch(semaphore);
  const Timeout timeout(id, *deadline);
  const auto wait = [&] {
    for (clock->take_interruption();;) {
      const int result = MULTIEDGE_NEXT(sem_clockwait)(semaphore, id, timeout.on_host());
      if (result == 0 || errno != EINTR || !clock->take_interruption()) return result;
    }
  };
  const int result = wait_away(
      *clock, State::outside, semaphore, [&] { return sem_trywait(semaphore) == 0; }, wait);
  if (result != 0 && errno == ETIMEDOUT) timeout.expire(*clock);
  return result;
}

int sem_timedwait(sem_t* semaphore, const timespec* deadline) {
  return sem_clockwait(semaphore, CLOCK_REALTIME, deadline);
}

}  // extern "C"

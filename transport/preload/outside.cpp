// Calls that wait for the world outside the simulation, and that a tick would make fail with EINTR.
// Such a wait takes no virtual time of its own, unless it runs out.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <csignal>

#include "expiry.hpp"
#include "next.hpp"

using namespace multiedge;
using namespace multiedge::virtual_time;

namespace {

int wait_outside(const auto& wait) {
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return wait();
  clock->order();
  clock->go_away(ThreadRecord::State::outside, nullptr, [] { return false; });
  struct Return {
    ThreadClock& clock;
    ~Return() { clock.come_back(); }
  } const back{*clock};
  return wait();
}

/// For calls that give zero when `limit` runs out. With nothing to watch they are sleeps.
int watch(bool anything, Time limit, const auto& wait) {
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return wait();
  if (limit < Time() || limit == never) return wait_outside(wait);
  const Time deadline = clock->now() + limit;
  if (limit == Time()) {
    // It does not wait, so its time counts. Even so it fails if a tick is pending.
    int result = wait();
    while (result < 0 && errno == EINTR) result = wait();
    return result;
  }
  const int result = anything ? wait_outside(wait) : 0;
  if (result != 0 || sleeps_through(*clock, deadline)) return result;
  errno = EINTR;
  return -1;
}

Time limit_of(const timespec* limit) { return limit != nullptr ? time_of(*limit) : never; }

/// A copy of a signal mask that lets the tick through.
class WithoutTick {
 public:
  explicit WithoutTick(const sigset_t* set) : given_(set != nullptr) {
    if (given_) copy_ = *set;
    if (given_ && is_on()) sigdelset(&copy_, tick_signal());
  }
  const sigset_t* get() const { return given_ ? &copy_ : nullptr; }

 private:
  bool given_;
  sigset_t copy_{};
};

/// As the C library refuses the signals that it keeps for itself.
bool is_refused(int signal) {
  const bool refused = is_on() && seat.has_tick_handler && signal == tick_signal();
  if (refused) errno = EINVAL;
  return refused;
}

}  // namespace

// The C library's header declares poll's array write-only, though the call reads it.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

extern "C" {

int poll(pollfd* files, nfds_t count, int limit_ms) {
  return watch(count != 0, std::chrono::milliseconds(limit_ms),
               [&] { return MULTIEDGE_NEXT(poll)(files, count, limit_ms); });
}

// NOLINTBEGIN(bugprone-reserved-identifier)
[[noreturn]] void __chk_fail();
int __poll_chk(pollfd* files, nfds_t count, int limit_ms, size_t room) {
  if (count > room / sizeof(pollfd)) __chk_fail();
  return poll(files, count, limit_ms);
}
// NOLINTEND(bugprone-reserved-identifier)

int ppoll(pollfd* files, nfds_t count, const timespec* limit, const sigset_t* mask) {
  return watch(count != 0 || mask != nullptr, limit_of(limit),
               [&] { return MULTIEDGE_NEXT(ppoll)(files, count, limit, mask); });
}

int select(int count, fd_set* reads, fd_set* writes, fd_set* errors, timeval* limit) {
  const Time time = limit == nullptr ? never : time_of({limit->tv_sec, limit->tv_usec * 1000});
  return watch(count != 0, time,
               [&] { return MULTIEDGE_NEXT(select)(count, reads, writes, errors, limit); });
}

int pselect(int count, fd_set* reads, fd_set* writes, fd_set* errors, const timespec* limit,
            const sigset_t* mask) {
  return watch(count != 0 || mask != nullptr, limit_of(limit),
               [&] { return MULTIEDGE_NEXT(pselect)(count, reads, writes, errors, limit, mask); });
}

int epoll_wait(int set, epoll_event* events, int most, int limit_ms) {
  return watch(true, std::chrono::milliseconds(limit_ms),
               [&] { return MULTIEDGE_NEXT(epoll_wait)(set, events, most, limit_ms); });
}

int epoll_pwait(int set, epoll_event* events, int most, int limit_ms, const sigset_t* mask) {
  return watch(true, std::chrono::milliseconds(limit_ms),
               [&] { return MULTIEDGE_NEXT(epoll_pwait)(set, events, most, limit_ms, mask); });
}

int pause() {
  return wait_outside([] { return MULTIEDGE_NEXT(pause)(); });
}

int sigsuspend(const sigset_t* mask) {
  return wait_outside([&] { return MULTIEDGE_NEXT(sigsuspend)(mask); });
}

int sigwait(const sigset_t* set, int* signal) {
  const WithoutTick wanted(set);
  return wait_outside([&] { return MULTIEDGE_NEXT(sigwait)(wanted.get(), signal); });
}

int sigwaitinfo(const sigset_t* set, siginfo_t* info) {
  const WithoutTick wanted(set);
  return wait_outside([&] { return MULTIEDGE_NEXT(sigwaitinfo)(wanted.get(), info); });
}

int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* limit) {
  const WithoutTick wanted(set);
  const int signal = watch(true, limit_of(limit), [&] {
    const int result = MULTIEDGE_NEXT(sigtimedwait)(wanted.get(), info, limit);
    return result < 0 && errno == EAGAIN ? 0 : result;
  });
  if (signal == 0) errno = EAGAIN;
  return signal != 0 ? signal : -1;
}

int sigaction(int number, const struct sigaction* action, struct sigaction* old) noexcept {
  return is_refused(number) ? -1 : MULTIEDGE_NEXT(sigaction)(number, action, old);
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  return is_refused(number) ? SIG_ERR : MULTIEDGE_NEXT(signal)(number, handler);
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return MULTIEDGE_NEXT(pthread_sigmask)(how, how == SIG_UNBLOCK ? set : WithoutTick(set).get(),
                                         old);
}

int sigprocmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return MULTIEDGE_NEXT(sigprocmask)(how, how == SIG_UNBLOCK ? set : WithoutTick(set).get(), old);
}

}  // extern "C"

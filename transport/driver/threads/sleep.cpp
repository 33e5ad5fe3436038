#include "driver/threads/sleep.hpp"

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <climits>

namespace multiedge {

Time monotonic_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::chrono::seconds(now.tv_sec) + Time(now.tv_nsec);
}

Bell::Bell() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd") {}

void Bell::ring() const { eventfd_write(fd_.get(), 1); }

void Bell::clear() const {
  eventfd_t rings = 0;
  eventfd_read(fd_.get(), &rings);
}

Alarm::Alarm() : fd_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "cannot make a timerfd") {}

void Alarm::ring_by(Time deadline) {
  if (deadline >= set_for_.load()) return;
  const std::lock_guard lock(mutex_);
  if (deadline < set_for_.load()) set(deadline);
}

void Alarm::reset(Time deadline) {
  const std::lock_guard lock(mutex_);
  set(deadline);
}

void Alarm::set(Time deadline) {
  itimerspec when{};  // zero stops the timer
  if (deadline != never) {
    const Time at = std::max(deadline, Time(1));
    when.it_value = {at / 1s, (at % 1s).count()};
  }
  set_for_ = deadline;
  timerfd_settime(fd_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
}

WatchSet::WatchSet() : fd_(epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll instance") {}

void WatchSet::add(int member, std::uint32_t tag) const {
  epoll_event event{EPOLLIN, {.u32 = tag}};
  checked(epoll_ctl(fd_.get(), EPOLL_CTL_ADD, member, &event), "cannot watch a descriptor");
}

void WatchSet::set_muted(int member, bool muted) const {
  epoll_event event{muted ? 0 : std::uint32_t{EPOLLIN}, {}};
  epoll_ctl(fd_.get(), EPOLL_CTL_MOD, member, &event);
}

std::span<epoll_event> WatchSet::wait(std::span<epoll_event> events, int timeout_ms) const {
  const int count =
      epoll_wait(fd_.get(), events.data(), static_cast<int>(events.size()), timeout_ms);
  return events.first(static_cast<std::size_t>(std::max(count, 0)));
}

void Epoch::advance() {
  ++value_;
  if (sleepers_.load() != 0) syscall(SYS_futex, &value_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void Epoch::sleep(std::uint32_t seen) {
  ++sleepers_;
  syscall(SYS_futex, &value_, FUTEX_WAIT_PRIVATE, seen, nullptr);
  --sleepers_;
}

}  // namespace multiedge

#include "driver/threads/sleep.hpp"

#include <linux/futex.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <climits>

#include "virtual/sources.hpp"

namespace multiedge {

using virtual_time::Machine;
using virtual_time::ThreadClock;

namespace {

virtual_time::Wish wish_for(int first, int second) {
  using virtual_time::SourceId;
  return {.source_count = 2,
          .sources = {static_cast<SourceId>(first), static_cast<SourceId>(second)}};
}

}  // namespace

Time monotonic_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::chrono::seconds(now.tv_sec) + Time(now.tv_nsec);
}

Waitable::Waitable(int (*open)(), const char* failure) {
  if (virtual_time::is_on()) {
    source_ = virtual_time::open_source();
  } else {
    real_.emplace(open(), failure);
  }
}

Waitable::~Waitable() {
  if (source_ >= 0) virtual_time::close_source(source_);
}

Waitable::Waitable(Waitable&& other) noexcept
    : real_(std::move(other.real_)), source_(std::exchange(other.source_, -1)) {}

bool sleep_on_either(int first, int second) {
  if (virtual_time::is_on()) {
    ThreadClock::needed().idle(wish_for(first, second));
    return virtual_time::was_set(second);
  }
  std::array<pollfd, 2> watched{{{first, POLLIN, 0}, {second, POLLIN, 0}}};
  poll(watched.data(), watched.size(), -1);
  return watched[1].revents != 0;
}

Bell::Bell()
    : fd_([] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }, "cannot make an eventfd") {}

void Bell::ring() const {
  if (fd_.is_virtual()) return virtual_time::set_source(fd_.get(), {}, &Machine::system_call);
  eventfd_write(fd_.get(), 1);
}

void Bell::clear() const {
  if (fd_.is_virtual()) return virtual_time::set_source(fd_.get(), never, &Machine::system_call);
  eventfd_t rings = 0;
  eventfd_read(fd_.get(), &rings);
}

Alarm::Alarm()
    : fd_([] { return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC); }, "cannot make a timerfd") {}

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
  if (fd_.is_virtual()) return virtual_time::set_source(fd_.get(), deadline, &Machine::timer_call);
  timerfd_settime(fd_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
}

WatchSet::WatchSet()
    : fd_([] { return epoll_create1(EPOLL_CLOEXEC); }, "cannot make an epoll instance") {}

void WatchSet::add(int member, std::uint32_t tag) const {
  if (fd_.is_virtual()) return virtual_time::set_member(fd_.get(), member, true);
  epoll_event event{EPOLLIN, {.u32 = tag}};
  checked(epoll_ctl(fd_.get(), EPOLL_CTL_ADD, member, &event), "cannot watch a descriptor");
}

void WatchSet::set_muted(int member, bool muted) const {
  if (fd_.is_virtual()) return virtual_time::set_member(fd_.get(), member, !muted);
  epoll_event event{muted ? 0 : std::uint32_t{EPOLLIN}, {}};
  epoll_ctl(fd_.get(), EPOLL_CTL_MOD, member, &event);
}

std::span<epoll_event> WatchSet::wait(std::span<epoll_event> events, int timeout_ms) const {
  if (fd_.is_virtual()) {
    // Callers look at the events only for errors, which a modelled link does not have.
    if (timeout_ms != 0) ThreadClock::needed().idle(wish_for(fd_.get(), fd_.get()));
    return {};
  }
  const int count =
      epoll_wait(fd_.get(), events.data(), static_cast<int>(events.size()), timeout_ms);
  return events.first(static_cast<std::size_t>(std::max(count, 0)));
}

void Epoch::advance() {
  if (ThreadClock* clock = ThreadClock::own()) {
    clock->order();
    advanced_at_ = clock->now();
    advanced_by_ = clock->here().thread;
    ++value_;
    if (sleepers_.load() != 0) clock->wake(this);
    return;
  }
  ++value_;
  if (sleepers_.load() != 0) syscall(SYS_futex, &value_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void Epoch::sleep(std::uint32_t seen) {
  ++sleepers_;
  if (virtual_time::is_on()) {
    ThreadClock::needed().idle({.address = this}, &value_, seen);
  } else {
    syscall(SYS_futex, &value_, FUTEX_WAIT_PRIVATE, seen, nullptr);
  }
  --sleepers_;
}

void Epoch::skip_spinning(std::uint32_t seen, int first, int second, Time deadline) {
  virtual_time::Wish wish = wish_for(first, second);
  wish.address = this;
  wish.deadline = deadline;
  wish.spins = true;
  ++sleepers_;
  ThreadClock::needed().idle(wish, &value_, seen);
  --sleepers_;
}

void Epoch::catch_up() const {
  if (ThreadClock* clock = ThreadClock::own()) clock->catch_up({advanced_by_, advanced_at_});
}

}  // namespace multiedge

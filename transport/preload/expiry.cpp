#include "expiry.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

#include <charconv>
#include <climits>
#include <cstdio>
#include <memory>
#include <string_view>

namespace multiedge::virtual_time {
namespace {

/// TFD_IOC_SET_TICKS, whose header clashes with the C library's.
constexpr unsigned long set_ticks = _IOW('T', 0, std::uint64_t);

/// A file of /proc whose lines are each a name, a colon and a value.
class ProcFile {
 public:
  static ProcFile of_thread(pid_t thread) { return {"task/", thread, "/status"}; }
  static ProcFile of_descriptor(int file) { return {"fdinfo/", file, ""}; }

  /// From the value to the end of the file. Empty if there is no such line.
  std::string_view value(std::string_view name) const {
    const std::string_view text(text_.data(), size_);
    const std::size_t line = text.find(name);
    if (line == std::string_view::npos) return {};
    return text.substr(std::min(text.find_first_not_of(" \t", line + name.size()), size_));
  }
  std::optional<std::uint64_t> number(std::string_view name, int base = 10) const {
    const std::string_view digits = value(name);
    std::uint64_t number = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
    return parsed.ec == std::errc() ? std::optional(number) : std::nullopt;
  }
  bool has_signal(std::string_view set, int signal) const {
    return (number(set, 16).value_or(0) >> (signal - 1) & 1) != 0;
  }

 private:
  ProcFile(const char* folder, int number, const char* name) {
    std::array<char, 64> path{};
    MULTIEDGE_HOST(snprintf)(path.data(), path.size(), "/proc/self/%s%d%s", folder, number, name);
    const int file = MULTIEDGE_HOST(open)(path.data(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    size_ = std::max<ssize_t>(MULTIEDGE_HOST(read)(file, text_.data(), text_.size()), 0);
    MULTIEDGE_HOST(close)(file);
  }

  std::array<char, 4096> text_{};
  std::size_t size_ = 0;
};

pid_t own_process() { return MULTIEDGE_HOST(getpid)(); }

/// Follows a timerfd to a copy of its descriptor. False if the program has closed them all.
bool find_descriptor(Timer& timer) {
  if (mark_of(timer.file) == timer.mark) return true;
  const std::uint64_t files =
      ProcFile::of_thread(MULTIEDGE_HOST(gettid)()).number("\nFDSize:").value_or(0);
  for (timer.file = 0; std::cmp_less(timer.file, files); ++timer.file) {
    if (mark_of(timer.file) == timer.mark) return true;
  }
  return false;
}

void add_ticks(int file, std::uint64_t count) {
  // The call replaces the unread ticks. Taking them first keeps a reader from getting them twice,
  // but older kernels cannot do that without waiting.
  std::uint64_t unread = 0;
  const iovec target{&unread, sizeof unread};
  if (MULTIEDGE_HOST(preadv2)(file, &target, 1, -1, RWF_NOWAIT) < 0 && errno != EAGAIN) {
    unread = ProcFile::of_descriptor(file).number("\nticks:").value_or(0);
  }
  count += unread;
  MULTIEDGE_HOST(ioctl)(file, set_ticks, &count);
}

/// Zero for a signal to the whole process.
pid_t addressee(const sigevent& event) {
  return event.sigev_notify == SIGEV_THREAD_ID ? event._sigev_un._tid : 0;
}

/// A POSIX timer has one signal queued at most.
bool is_still_pending(const Timer& timer) {
  static constinit std::array<const Timer*, NSIG> last_sender{};
  const int signal = timer.event.sigev_signo;
  if (std::exchange(last_sender.at(signal), &timer) != &timer) return false;
  const pid_t thread = addressee(timer.event);
  return thread != 0 ? ProcFile::of_thread(thread).has_signal("\nSigPnd:", signal)
                     : ProcFile::of_thread(own_process()).has_signal("\nShdPnd:", signal);
}

/// The thread that is to handle the signal, if it is in a sleep. Like the kernel, this prefers the
/// process's first thread.
ThreadRecord* sleeper_for(const sigevent& event) {
  const auto handles = [&](pid_t thread) {
    const ProcFile status = ProcFile::of_thread(thread);
    return status.has_signal("\nSigCgt:", event.sigev_signo) &&
           !status.has_signal("\nSigBlk:", event.sigev_signo);
  };
  pid_t chosen = addressee(event);
  if (chosen == 0 && handles(own_process())) chosen = own_process();
  const Scheduler scheduler(*seat.board, seat.node);
  for (ThreadRecord& thread : seat.board->node(seat.node).threads()) {
    if (thread.takes_signal() && (chosen == 0 || chosen == thread.id) && handles(thread.id))
      return &thread;
  }
  return nullptr;
}

void send_signal(pid_t thread, siginfo_t info) {
  thread != 0
      ? MULTIEDGE_HOST(syscall)(SYS_rt_tgsigqueueinfo, own_process(), thread, info.si_signo, &info)
      : MULTIEDGE_HOST(syscall)(SYS_rt_sigqueueinfo, own_process(), info.si_signo, &info);
}

void notify_on_new_thread(const Notice& notice) {
  const auto body = [](void* given) -> void* {
    const sigevent event = *std::unique_ptr<sigevent>(static_cast<sigevent*>(given));
    event.sigev_notify_function(event.sigev_value);
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  if (notice.stack_bytes != 0) pthread_attr_setstacksize(&attributes, notice.stack_bytes);
  auto* const event = new sigevent(notice.event);
  // As in the C library, a notification for which there is no thread is lost.
  if (pthread_t thread{}; pthread_create(&thread, &attributes, body, event) != 0) delete event;
  pthread_attr_destroy(&attributes);
}

/// Whether the kernel is running, or about to run, a thread that virtual time takes to be waiting.
bool any_thread_is_waking() {
  const Scheduler scheduler(*seat.board, seat.node);
  return std::ranges::any_of(seat.board->node(seat.node).threads(), [](const ThreadRecord& thread) {
    if (thread.state != ThreadRecord::State::outside && thread.state != ThreadRecord::State::away)
      return false;
    const ProcFile status = ProcFile::of_thread(thread.id);
    const std::string_view state = status.value("\nState:");
    // The kernel shows it as asleep while it waits for the lock that this thread holds.
    return state.starts_with('R') || state.starts_with('D') || thread.is_coming_back;
  });
}

}  // namespace

std::optional<Notice> expire(Timer& timer, std::uint64_t count) {
  if (timer.kind == Timer::Kind::file) {
    const bool is_open = find_descriptor(timer);
    if (is_open) add_ticks(timer.file, count);
    if (!is_open || timer.due == never) timer = {};
    return std::nullopt;
  }
  if (timer.event.sigev_notify == SIGEV_NONE) return std::nullopt;
  const bool is_overrun = timer.event.sigev_notify != SIGEV_THREAD && is_still_pending(timer);
  timer.overruns = static_cast<int>(
      std::min<std::uint64_t>(is_overrun ? timer.overruns + count : count - 1, INT_MAX));
  return is_overrun ? std::nullopt : std::optional(Notice{timer.event, timer.stack_bytes});
}

void notify(ThreadClock& clock, const Notice& notice) {
  if (notice.event.sigev_notify == SIGEV_THREAD) return notify_on_new_thread(notice);
  siginfo_t info{};
  info.si_signo = notice.event.sigev_signo;
  info.si_code = SI_TIMER;
  info.si_value = notice.event.sigev_value;
  ThreadRecord* sleeper = nullptr;
  {
    const ThreadClock::Inside inside(clock);
    sleeper = sleeper_for(notice.event);
  }
  if (sleeper != nullptr && clock.cut_sleep_short(*sleeper, info)) return;
  const ThreadClock::Inside inside(clock);
  send_signal(addressee(notice.event), info);
}

void await_woken_threads() {
  // A thread that never rests between waits of its own must not hold the job up for ever.
  const Time give_up_at = host_clock(CLOCK_MONOTONIC) + 2s;
  while (any_thread_is_waking() && host_clock(CLOCK_MONOTONIC) < give_up_at) sleep_on_host(50us);
}

bool sleeps_through(ThreadClock& clock, Time deadline) {
  const std::optional<siginfo_t> signal = clock.sleep_unless_signalled(deadline);
  if (signal) send_signal(MULTIEDGE_HOST(gettid)(), *signal);
  return !signal;
}

std::optional<time_t> mark_of(int file) {
  itimerspec setting{};
  if (MULTIEDGE_HOST(timerfd_gettime)(file, &setting) != 0) return std::nullopt;
  return setting.it_interval.tv_sec;
}

std::optional<clockid_t> clock_of(int file) {
  const std::optional<std::uint64_t> clock = ProcFile::of_descriptor(file).number("\nclockid:");
  return clock ? std::optional(static_cast<clockid_t>(*clock)) : std::nullopt;
}

bool can_add_ticks(int file) {
  // A kernel that knows the request refuses a count of zero as invalid.
  const std::uint64_t none = 0;
  return MULTIEDGE_HOST(ioctl)(file, set_ticks, &none) == 0 || errno != ENOTTY;
}

void sleep_on_host(Time time) {
  const timespec length = timespec_of(time);
  MULTIEDGE_HOST(nanosleep)(&length, nullptr);
}

}  // namespace multiedge::virtual_time

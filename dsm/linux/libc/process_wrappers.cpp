// Clocks, resources, children and threads, as the program sees them.
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "linux/libc/bounce.hpp"
#include "linux/process.hpp"
#include "linux/signals/handler_relay.hpp"
#include "linux/worker.hpp"

using namespace edgedsm::bounce;

namespace {

/// The processors that the calling thread may run on.
class Processors {
 public:
  Processors() { known_ = sched_getaffinity(0, sizeof sets_, sets_.data()) == 0; }
  void bind_caller() const {
    if (known_) sched_setaffinity(0, sizeof sets_, sets_.data());
  }

 private:
  /// Room for the 8192 processors that Linux allows.
  std::array<cpu_set_t, 8> sets_{};
  bool known_;
};

const Processors processors_at_start;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

// A thread inherits its creator's processors, and a worker may be bound to a single core. The
// threads that it starts, OpenMP's among them, get all that the process was given.
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
  const auto create = EDGEDSM_NEXT(pthread_create);
  if (edgedsm::this_worker == nullptr) return create(thread, attributes, body, argument);
  if (edgedsm::Running::now() == edgedsm::Running::program &&
      edgedsm::process.on_program_thread != nullptr) {
    edgedsm::process.on_program_thread();
  }
  const Processors own;
  processors_at_start.bind_caller();
  const int error = create(thread, attributes, body, argument);
  own.bind_caller();
  return error;
}

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  // The runtime's own readings come here too, several for each miss, and a copy beats the checks.
  timespec read;
  const int result = EDGEDSM_NEXT(clock_gettime)(clock, &read);
  if (result == 0) *now = read;
  return result;
}
int gettimeofday(timeval* now, void* zone) noexcept {
  return EDGEDSM_BOUNCE(gettimeofday, in_out(now), in_out(zone, sizeof(struct timezone)));
}
int nanosleep(const timespec* time, timespec* left) {
  return EDGEDSM_BOUNCE(nanosleep, in(time), in_out(left));
}
int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  return EDGEDSM_BOUNCE(clock_nanosleep, clock, flags, in(time), in_out(left));
}
clock_t times(tms* used) noexcept { return EDGEDSM_BOUNCE(times, in_out(used)); }
int getrusage(int who, rusage* used) noexcept {
  return EDGEDSM_BOUNCE(getrusage, who, in_out(used));
}
// AddressSanitizer calls this before it has mapped its shadow, without which checked code crashes.
[[gnu::no_sanitize_address]] int getrlimit(int resource, rlimit* limit) noexcept {
  if (edgedsm::process.memory == nullptr) {
    return prlimit(0, static_cast<decltype(RLIMIT_AS)>(resource), nullptr, limit);
  }
  return EDGEDSM_BOUNCE(getrlimit, resource, in_out(limit));
}
int getrlimit64(int resource, rlimit64* limit) noexcept {
  return EDGEDSM_BOUNCE(getrlimit64, resource, in_out(limit));
}
int uname(utsname* names) noexcept { return EDGEDSM_BOUNCE(uname, in_out(names)); }
ssize_t getrandom(void* data, size_t bytes, unsigned flags) {
  return EDGEDSM_BOUNCE(getrandom, out(data, bytes), bytes, flags);
}

int pipe(int ends[2]) noexcept { return EDGEDSM_BOUNCE(pipe, in_out(ends, 2 * sizeof(int))); }
int pipe2(int ends[2], int flags) noexcept {
  return EDGEDSM_BOUNCE(pipe2, in_out(ends, 2 * sizeof(int)), flags);
}
int socketpair(int domain, int type, int protocol, int ends[2]) noexcept {
  return EDGEDSM_BOUNCE(socketpair, domain, type, protocol, in_out(ends, 2 * sizeof(int)));
}

// The C library's header declares the array write-only, though the call reads it.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
int poll(pollfd* files, nfds_t count, int timeout_ms) {
  return EDGEDSM_BOUNCE(poll, in_out(files, count * sizeof(pollfd)), count, timeout_ms);
}
#pragma GCC diagnostic pop

[[noreturn]] void __chk_fail();
int __poll_chk(pollfd* files, nfds_t count, int timeout_ms, size_t room) {
  if (count > room / sizeof(pollfd)) __chk_fail();
  return poll(files, count, timeout_ms);
}

int system(const char* command) { return EDGEDSM_BOUNCE(system, text(command)); }
FILE* popen(const char* command, const char* mode) {
  return EDGEDSM_BOUNCE(popen, text(command), mode);
}
pid_t wait(int* status) { return EDGEDSM_BOUNCE(wait, in_out(status)); }
pid_t waitpid(pid_t child, int* status, int options) {
  return EDGEDSM_BOUNCE(waitpid, child, in_out(status), options);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

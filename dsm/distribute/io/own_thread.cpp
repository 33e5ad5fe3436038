// What a thread can ask about itself. Another thread may be on any node, and cannot be asked about.
#include <pthread.h>

#include "base/failure.hpp"
#include "io/carry.hpp"

namespace edgedsm::distribute {
namespace {

/// The C library's handle for the thread that runs the program's `thread`.
pthread_t real_thread(const char* name, pthread_t thread) {
  if (!is_shared(pointer_in<void>(thread))) return thread;
  if (thread != pthread_self())
    fail_with("{} cannot work with --distribute for another thread than the caller", name);
  return EDGEDSM_NEXT(pthread_self)();
}

}  // namespace

extern "C" {

int pthread_getattr_np(pthread_t thread, pthread_attr_t* attributes) noexcept {
  if (real_thread("pthread_getattr_np", thread) == thread)
    return EDGEDSM_NEXT(pthread_getattr_np)(thread, attributes);
  pthread_attr_init(attributes);
  return pthread_attr_setstack(attributes, own_stack().low, own_stack().bytes);
}

int pthread_getcpuclockid(pthread_t thread, clockid_t* clock) noexcept {
  return EDGEDSM_NEXT(pthread_getcpuclockid)(real_thread("pthread_getcpuclockid", thread), clock);
}

int pthread_getschedparam(pthread_t thread, int* policy, sched_param* priority) noexcept {
  const pthread_t real = real_thread("pthread_getschedparam", thread);
  return on_private_stack(
      [=] { return EDGEDSM_NEXT(pthread_getschedparam)(real, policy, priority); });
}

}  // extern "C"
}  // namespace edgedsm::distribute

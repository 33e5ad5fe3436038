// Barriers. The object holds only the number of threads that meet there.
#include <pthread.h>

#include <cerrno>
#include <climits>

#include "linux/next_symbol.hpp"
#include "pthreads/monitor.hpp"

using namespace edgedsm;
using namespace edgedsm::distribute;

namespace {

int& threads_of(pthread_barrier_t* barrier) { return *reinterpret_cast<int*>(barrier); }

}  // namespace

extern "C" {

int pthread_barrier_init(pthread_barrier_t* barrier, const pthread_barrierattr_t* attributes,
                         unsigned threads) noexcept {
  if (!is_shared(barrier)) return EDGEDSM_NEXT(pthread_barrier_init)(barrier, attributes, threads);
  if (threads == 0 || threads > INT_MAX) return EINVAL;
  threads_of(barrier) = static_cast<int>(threads);
  return 0;
}

int pthread_barrier_destroy(pthread_barrier_t* barrier) noexcept {
  return is_shared(barrier) ? 0 : EDGEDSM_NEXT(pthread_barrier_destroy)(barrier);
}

int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  if (!is_shared(barrier)) return EDGEDSM_NEXT(pthread_barrier_wait)(barrier);
  const bool chosen = in_runtime([barrier, threads = threads_of(barrier)](Runtime& runtime) {
    return runtime.barriers.wait_and_choose(key_of(barrier), threads);
  });
  return chosen ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

}  // extern "C"

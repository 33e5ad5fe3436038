// The PARMACS macros that are more than one call of edgedsm.h.
#include "edgedsm/parmacs.h"

#include <chrono>
#include <deque>
#include <utility>

#include "base/failure.hpp"
#include "parmacs/objects.hpp"

namespace {

/// The workers that this thread has started and not yet joined.
thread_local std::deque<int> children;

void call(void* body) { reinterpret_cast<void (*)()>(body)(); }

int worker_count(long workers, const char* macro) {
  if (workers < 1 || !std::in_range<int>(workers)) {
    edgedsm::fail_with("{} for {} workers", macro, workers);
  }
  return static_cast<int>(workers);
}

using edgedsm::parmacs::barrier_of;
using edgedsm::parmacs::condition_of;
using edgedsm::parmacs::lock_of;

}  // namespace

void edsm_parmacs_start(void (*body)()) {
  children.push_back(edsm_start(call, reinterpret_cast<void*>(body)));
}

void edsm_parmacs_run(void (*body)(), long workers) {
  const int count = worker_count(workers, "CREATE");
  if (children.empty() && edsm_worker() == 0) {
    edsm_run(count, call, reinterpret_cast<void*>(body));
    return;
  }
  // Other workers are running, so these cannot be a team.
  for (int worker = 1; worker < count; ++worker) edsm_parmacs_start(body);
  body();
}

void edsm_parmacs_join(long workers) {
  for (; workers > 0 && !children.empty(); --workers) {
    edsm_join(children.front());
    children.pop_front();
  }
}

unsigned long edsm_parmacs_clock() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

void edsm_pause_set(long* flag) {
  edsm_lock(lock_of(flag));
  *flag = 1;
  edsm_cond_broadcast(condition_of(flag));
  edsm_unlock(lock_of(flag));
}

void edsm_pause_clear(long* flag) {
  edsm_lock(lock_of(flag));
  *flag = 0;
  edsm_unlock(lock_of(flag));
}

void edsm_pause_wait(long* flag) {
  edsm_lock(lock_of(flag));
  while (*flag == 0) edsm_cond_wait(condition_of(flag), lock_of(flag));
  edsm_unlock(lock_of(flag));
}

long edsm_next_subscript(long loop[2], long last, long workers) {
  long& next = loop[0];
  long& finished = loop[1];
  const int count = worker_count(workers, "GETSUB");
  edsm_lock(lock_of(loop));
  const long subscript = next <= last ? next++ : -1;
  if (subscript < 0 && ++finished == count) next = finished = 0;
  edsm_unlock(lock_of(loop));
  if (subscript < 0) edsm_barrier(barrier_of(loop), count);
  return subscript;
}

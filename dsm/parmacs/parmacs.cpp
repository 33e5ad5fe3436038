// The PARMACS macros that are more than one call of edgedsm.h.
#include "edgedsm/parmacs.h"

#include <chrono>
#include <deque>
#include <utility>

#include "runtime/failure.hpp"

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

void edsm_pause_set(edsm_pause_t* flag) {
  edsm_lock(&flag->lock);
  flag->is_set = 1;
  edsm_cond_broadcast(&flag->changed);
  edsm_unlock(&flag->lock);
}

void edsm_pause_clear(edsm_pause_t* flag) {
  edsm_lock(&flag->lock);
  flag->is_set = 0;
  edsm_unlock(&flag->lock);
}

void edsm_pause_wait(edsm_pause_t* flag) {
  edsm_lock(&flag->lock);
  while (flag->is_set == 0) edsm_cond_wait(&flag->changed, &flag->lock);
  edsm_unlock(&flag->lock);
}

long edsm_next_subscript(edsm_subscripts_t* loop, long last, long workers) {
  const int count = worker_count(workers, "GETSUB");
  edsm_lock(&loop->lock);
  const long subscript = loop->next <= last ? loop->next++ : -1;
  if (subscript < 0 && ++loop->finished == count) loop->next = loop->finished = 0;
  edsm_unlock(&loop->lock);
  if (subscript < 0) edsm_barrier(&loop->end, count);
  return subscript;
}

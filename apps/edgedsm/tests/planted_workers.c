// Programs for edgedsm.h that are each slow for one reason. A comment marks the line to be named.
#include <edgedsm/edgedsm.h>
#include <string.h>
#include <unistd.h>

static edsm_lock_t guard;
static edsm_barrier_t meeting;
long total;

static void sleep_unevenly(void* unused) {
  (void)unused;
  usleep(edsm_worker() == 1 ? 10000000 : 1000);
}

static void sleep_evenly(void* unused) {
  (void)unused;
  usleep(10000000);
}

// All nodes write one page between two barriers, but they write the same bytes, in turn. Each is
// already in the barrier when the next asks for the lock.
static void take_turns(void* unused) {
  (void)unused;
  for (int round = 0; round < 30; ++round) {
    usleep(100000 * edsm_worker());
    edsm_lock(&guard);
    ++total;
    edsm_unlock(&guard);
    edsm_barrier(&meeting, edsm_slots());
  }
}

static void queue(void* unused) {
  (void)unused;
  for (int round = 0; round < 40; ++round) {
    edsm_lock(&guard);  // queue
    usleep(100000);
    edsm_unlock(&guard);
    usleep(10000);
  }
}

static void start_and_join(void (*body)(void*)) {
  int workers[64];
  for (int at = 0; at < edsm_slots(); ++at) workers[at] = edsm_start(body, NULL);
  for (int at = 0; at < edsm_slots(); ++at) edsm_join(workers[at]);  // join
}

int main(int count, char** arguments) {
  const char* const name = count > 1 ? arguments[1] : "";
  sleep(100);  // not timed
  edsm_roi_begin();
  if (strcmp(name, "uneven") == 0) start_and_join(sleep_unevenly);
  if (strcmp(name, "even") == 0) start_and_join(sleep_evenly);
  if (strcmp(name, "turns") == 0) edsm_run(edsm_slots(), take_turns, NULL);
  if (strcmp(name, "queue") == 0) edsm_run(edsm_slots(), queue, NULL);
  edsm_roi_end();
  sleep(100);
  return 0;
}

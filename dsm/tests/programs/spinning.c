/* Workers that spin on plain flags, and one that only looks as if it did. */
#include <edgedsm/edgedsm.h>
#include <stdio.h>
#include <unistd.h>

static volatile int ready;
static volatile double* levels;
static struct {
  volatile int limit;
  volatile int neighbour;
} pair __attribute__((aligned(8)));
static volatile long answer;
static edsm_barrier_t barrier;

/* Three nodes wait for another, each in its own way. None releases, so none ever ends. */
static void spin(void* unused) {
  (void)unused;
  const int me = edsm_worker();
  if (ready || answer || levels[3] != 0) return;
  edsm_barrier(&barrier, 4);
  if (me == 0) {
    ready = 1;
    pair.neighbour = 1;
    levels[3] = 1.0;
    while (answer == 0) continue; /* at home */
  } else if (me == 1) {
    answer = 256;
    while (!ready) continue; /* away */
  } else if (me == 2) {
    while (levels[3] < 0.5) usleep(500); /* dozing */
  } else {
    /* It reads `limit` for ever, and has no race: that is its own, and only `neighbour` changes. */
    pair.limit = 7;
    while (pair.limit == 7) continue;
  }
  puts("a worker has seen the new value");
}

int main(void) {
  levels = edsm_alloc(4096, "levels", 0);
  levels[3] = 0;
  edsm_run(4, spin, NULL);
  return 0;
}

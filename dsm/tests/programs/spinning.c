/* Workers that spin on flags one after another, and one that only looks as if it did. The program
 * is not built by `edgedsm cc`, so `volatile` only keeps the loops from being optimised away. */
#include <edgedsm/edgedsm.h>
#include <stdio.h>
#include <unistd.h>

/* The whole page of a flag is rescued with it, so each has its own. */
#define ALONE __attribute__((aligned(4096)))
static volatile int ready ALONE;
static volatile long answer ALONE;
static int note ALONE;
static volatile double* levels;
static struct {
  volatile int limit;
  volatile int neighbour;
} pair ALONE;
static edsm_barrier_t barrier;

static void spin(void* unused) {
  (void)unused;
  const int me = edsm_worker();
  if (ready || answer || note || levels[3] != 0) return;
  edsm_barrier(&barrier, 4);
  if (me == 0) {
    ready = 1;
    pair.neighbour = 1;
    while (answer == 0) continue; /* at home */
    note = 42;
    __asm__ volatile("" ::: "memory");
    levels[3] = 1.0;
    while (answer != 0) usleep(500);
  } else if (me == 1) {
    while (!ready) continue; /* away */
    /* Guarding a page makes this node release, which must not publish `answer` too. */
    usleep(200000);
    answer = 256;
    while (answer != 0) usleep(500);
  } else if (me == 2) {
    while (levels[3] < 0.5) usleep(500); /* dozing */
    printf("the note says %d\n", note);
    answer = 0;
  } else {
    /* It reads `limit` for seconds, and has no race: that is its own, and only `neighbour` changes.
     */
    pair.limit = 7;
    for (int turn = 0; turn < 2000 && pair.limit == 7; ++turn) usleep(1000);
  }
}

int main(void) {
  levels = edsm_alloc(4096, "levels", 0);
  levels[3] = 0;
  edsm_place((void*)&answer, sizeof answer, 0);
  edsm_run(4, spin, NULL);
  return 0;
}

/* Counts multiples of three, in rounds. Each worker adds to a tally that is its own, but all the
 * tallies lie on one page. With the argument `padded`, each has a page to itself. */
#include <edgedsm/edgedsm.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 300, NUMBERS_A_ROUND = 3000, PAGE_BYTES = 4096 };

static edsm_barrier_t round_over;
static size_t stride = 1; /* from one worker's tally to the next */

static void count(void* shared) {
  long* tallies = shared;
  long* tally = &tallies[stride * edsm_worker()];
  for (long round = 0; round < ROUNDS; ++round) {
    const long first = (round * edsm_slots() + edsm_worker()) * NUMBERS_A_ROUND;
    for (long number = first; number < first + NUMBERS_A_ROUND; ++number) {
      if (number % 3 == 0) ++*tally;
    }
    edsm_barrier(&round_over, edsm_slots());
  }
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "padded") == 0) stride = PAGE_BYTES / sizeof(long);
  const int workers = edsm_slots();
  long* tallies = edsm_alloc(workers * stride * sizeof *tallies, "tallies", EDSM_FIRST_TOUCH);
  for (int worker = 0; worker < workers; ++worker) tallies[stride * worker] = 0;

  edsm_roi_begin();
  edsm_run(workers, count, tallies);
  edsm_roi_end();

  long total = 0;
  for (int worker = 0; worker < workers; ++worker) total += tallies[stride * worker];
  printf("%ld multiples of three\n", total);
  edsm_set_verified(total == (long)workers * ROUNDS * NUMBERS_A_ROUND / 3);
  return 0;
}

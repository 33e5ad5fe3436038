/* Counts the steps of the Collatz sequences below a limit, in rounds, with a tally for each thread.
 * A plain OpenMP program: -DSPACING=512 gives each tally a page of its own. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef SPACING
#define SPACING 1
#endif

enum { ROUNDS = 200 };

static long steps_from(long number) {
  long steps = 0;
  for (; number != 1; steps++) number = number % 2 == 0 ? number / 2 : 3 * number + 1;
  return steps;
}

int main(int argc, char** argv) {
  const long per_round = argc > 1 ? strtol(argv[1], NULL, 10) : 10000;
  const long threads = omp_get_max_threads();
  long* tallies = calloc(threads * SPACING, sizeof *tallies);
  for (long round = 0; round < ROUNDS; round++) {
#pragma omp parallel for
    for (long i = 1; i <= per_round; i++) {
      tallies[(long)omp_get_thread_num() * SPACING] += steps_from(round * per_round + i);
    }
  }
  long total = 0;
  for (long thread = 0; thread < threads; thread++) total += tallies[thread * SPACING];
  printf("%ld steps, by %ld threads\n", total, threads);
  free(tallies);
}

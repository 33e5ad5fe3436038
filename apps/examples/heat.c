/* Heat spreads over a plate from its hot top edge. Each worker takes a band of rows, and its
 * OpenMP threads share out the band. Run it with one worker a node. */
#include <edgedsm/edgedsm.h>
#include <stdio.h>

enum { size = 256, steps = 20 };
typedef double row_t[size];

static row_t* plates[2];
static edsm_barrier_t step_done;

static void relax(void* unused) {
  (void)unused;
  const int workers = edsm_slots();
  const int first = 1 + (size - 2) * edsm_worker() / workers;
  const int end = 1 + (size - 2) * (edsm_worker() + 1) / workers;
  int threads = 0;
  for (int step = 0; step < steps; ++step) {
    threads = 0;
    row_t* from = plates[step % 2];
    row_t* to = plates[1 - step % 2];
#pragma omp parallel reduction(+ : threads)
    {
      ++threads;
#pragma omp for
      for (int i = first; i < end; ++i) {
        for (int j = 1; j < size - 1; ++j) {
          to[i][j] = (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]) / 4;
        }
      }
    }
    /* The region has ended, so this barrier publishes what its threads wrote as well. */
    edsm_barrier(&step_done, workers);
  }
  printf("node %d: rows %d to %d on %d threads\n", edsm_node(), first, end - 1, threads);
}

int main(void) {
  for (int plate = 0; plate < 2; ++plate) {
    plates[plate] = edsm_alloc(size * sizeof(row_t), "plate", EDSM_BLOCK);
    for (int i = 0; i < size; ++i) {
      for (int j = 0; j < size; ++j) plates[plate][i][j] = i == 0 ? 100 : (i * 7 + j * 13) % 10;
    }
  }
  edsm_roi_begin();
  edsm_run(edsm_slots(), relax, NULL);
  edsm_roi_end();

  double squares = 0;
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < size; ++j) squares += plates[steps % 2][i][j] * plates[steps % 2][i][j];
  }
  printf("sum of squares %.17g\n", squares);
}

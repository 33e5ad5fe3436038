/* Each kind of synchronisation in edgedsm.h, and races. A comment tags each line that a test names.
 */
#include <edgedsm/edgedsm.h>
#include <stdio.h>
#include <string.h>

static const char* scenario;
static edsm_lock_t lock, own_locks[64];
static edsm_barrier_t barrier;
static edsm_cond_t turned;
static edsm_semaphore_t posted;
static long counter, turn, slots[64];
static volatile int flag;
static long* grid;

static int is(const char* name) { return strcmp(scenario, name) == 0; }

static void orderly(int me, int workers) {
  for (int round = 0; round < 50; ++round) {
    slots[me] = round;
    edsm_barrier(&barrier, workers);
    edsm_lock(&lock);
    counter += slots[(me + 1) % workers];
    edsm_unlock(&lock);
    edsm_barrier(&barrier, workers);
  }
  edsm_lock(&lock);
  while (turn != me) edsm_cond_wait(&turned, &lock);
  ++turn;
  edsm_cond_broadcast(&turned);
  edsm_unlock(&lock);
  if (me == 0) {
    grid[0] = 1;
    edsm_semaphore_post(&posted);
    while (edsm_atomic_load(&flag, sizeof flag) == 0) continue;
    ++grid[0];
  } else if (me == 1) {
    edsm_semaphore_wait(&posted);
    ++grid[0];
    edsm_atomic_exchange(&flag, sizeof flag, 1);
  }
}

static void work(void* unused) {
  (void)unused;
  const int me = edsm_worker();
  const int last = edsm_slots() - 1;
  if (is("orderly")) orderly(me, last + 1);
  if (is("flag") && me == last) flag = 1; /* sets */
  if (is("flag") && me == 0) {
    while (!flag) continue; /* spins */
  }
  if (is("locks") && (me == 1 || me == 2)) {
    edsm_lock(&own_locks[me]);
    grid[5] = me; /* stores */
    edsm_unlock(&own_locks[me]);
  }
  if (is("epoch")) {
    /* Worker 0 arrives at the second barrier, while worker 1 may not have left the first. */
    edsm_barrier(&barrier, last + 1);
    if (me == 0) counter = 1;        /* early */
    if (me == 1) slots[0] = counter; /* late */
    edsm_barrier(&barrier, last + 1);
  }
  if (is("mixed") && me == 1) edsm_atomic_fetch_add(&counter, sizeof counter, 1); /* atomic */
  if (is("mixed") && me == 2) counter = 7;                                        /* plain */
}

int main(int argc, char** argv) {
  scenario = argv[argc - 1];
  grid = edsm_alloc(800, "grid", EDSM_FIRST_TOUCH); /* allocates */
  edsm_run(edsm_slots(), work, NULL);
  printf("%d nodes, %d slots, %ld %ld\n", edsm_nodes(), edsm_slots(), counter, grid[0]);
  return 0;
}

/* Every worker adds its share of 1 + 2 + ... + 1000 to one total. */
#include <edgedsm/edgedsm.h>
#include <stdio.h>

static long total; /* statics are shared by all nodes */
static edsm_lock_t lock;

static void work(void* unused) {
  (void)unused;
  long sum = 0; /* stacks are private */
  for (long i = 1 + edsm_worker(); i <= 1000; i += edsm_slots()) sum += i;
  edsm_lock(&lock);
  total += sum;
  edsm_unlock(&lock);
}

int main(void) {
  edsm_run(edsm_slots(), work, NULL);
  printf("%ld, from %d workers on %d nodes\n", total, edsm_slots(), edsm_nodes());
}

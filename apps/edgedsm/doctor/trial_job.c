// The job by which the doctor asks the runtime itself. Every node counts itself under a lock.
#include <stdio.h>

#include "edgedsm/edgedsm.h"

static edsm_lock_t lock;

static void count_self(void* count) {
  edsm_lock(&lock);
  ++*(int*)count;
  edsm_unlock(&lock);
}

int main(void) {
  int* count = edsm_malloc(sizeof *count);
  *count = 0;
  edsm_run(edsm_slots(), count_self, count);
  if (*count == edsm_slots()) return 0;
  fprintf(stderr, "%d workers counted to %d\n", edsm_slots(), *count);
  return 1;
}

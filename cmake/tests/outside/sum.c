// Each worker adds its node's number, plus one, to a static that all nodes share.
#include <edgedsm/edgedsm.h>
#include <stdio.h>

static edsm_lock_t lock;
static int sum;

static void add(void* unused) {
  (void)unused;
  edsm_lock(&lock);
  sum += edsm_node() + 1;
  edsm_unlock(&lock);
}

int main(void) {
  edsm_run(edsm_slots(), add, NULL);
  printf("sum %d\n", sum);
}

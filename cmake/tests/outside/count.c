// A word on `main`'s stack, and the compiler's own atomic.
#include <edgedsm/edgedsm.h>
#include <stdio.h>

static void work(void* count) { __sync_fetch_and_add((int*)count, 1); }

int main(void) {
  int count = 0;
  edsm_run(edsm_slots(), work, &count);
  printf("count %d\n", count);
}

// Every worker updates the same words in each way that C has of being atomic. A form that stayed an
// instruction on one node's copy would lose updates, and one that gave a wrong result would show in
// the sums of the results.
#include <edgedsm/edgedsm.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { rounds = 10 };

#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "failed: %s\n", #holds), exit(1)))

typedef struct {
  int parts[5];
} Large;

static unsigned char bytes;
static short shorts;
static int ints, downwards, ors, ands = -1, xors, nands, swapped, minimum = 1 << 30;
static long longs, token, inline_sum, inline_count;
static unsigned long bits[2];
static unsigned __int128 wide, sync_wide;
static double doubles;
static _Atomic float floats;
static _Atomic Large large;
static int spin_lock, under_spin_lock;
static atomic_flag flag = ATOMIC_FLAG_INIT;
static int under_flag;

/// For each worker: the sums of what some forms have returned.
static struct {
  long tickets, tokens, inline_tickets;
  int node;
} seen[64];

static void built_in_forms(int self) {
  __atomic_fetch_add(&bytes, 1, __ATOMIC_RELAXED);
  __sync_fetch_and_add(&shorts, 1);
  seen[self].tickets += __sync_add_and_fetch(&ints, 1);
  __sync_fetch_and_sub(&downwards, 2);
  __sync_fetch_and_or(&ors, 1 << self);
  __atomic_fetch_and(&ands, ~(1 << self), __ATOMIC_ACQ_REL);
  __sync_fetch_and_xor(&xors, 1 << self);
  __atomic_fetch_nand(&nands, -1, __ATOMIC_RELAXED);
  seen[self].tokens += __atomic_exchange_n(&token, self + 1, __ATOMIC_RELAXED);
  __atomic_fetch_add(&wide, (unsigned __int128)1 << 63, __ATOMIC_SEQ_CST);
  floats += 0.5F;
#pragma omp atomic
  doubles += 0.25;
#pragma omp atomic
  longs += 3;
}

/// The first two read the word plainly, as the GAP suite does.
static void swapping_forms(int self, int round) {
  for (int old = swapped; !__sync_bool_compare_and_swap(&swapped, old, old + 1);) old = swapped;
  const int bid = 1000 - self * rounds - round;
  for (int old = minimum; bid < old; old = *(volatile int*)&minimum) {
    if (__sync_bool_compare_and_swap(&minimum, old, bid)) break;
  }
  for (unsigned __int128 old = 0, found;; old = found) {
    found = __sync_val_compare_and_swap(&sync_wide, old, old + ((unsigned __int128)1 << 63));
    if (found == old) break;
  }
  Large old = large;
  for (Large next;
       next = old, ++next.parts[4], !atomic_compare_exchange_weak(&large, &old, next);) {
  }
}

static void locking_forms(void) {
  while (__sync_lock_test_and_set(&spin_lock, 1)) {
  }
  ++under_spin_lock;
  __sync_lock_release(&spin_lock);
  while (atomic_flag_test_and_set_explicit(&flag, memory_order_acquire)) {
  }
  ++under_flag;
  atomic_flag_clear_explicit(&flag, memory_order_release);
}

static void assembly_forms(int self, int round) {
  long ticket = 1;
#ifdef __x86_64__
  __asm__ volatile("lock\n\txadd %0, %1" : "+r"(ticket), "+m"(inline_sum));
  __asm__ volatile("lock; incq %0 # a comment" : "+m"(inline_count));
  char was_set;
  __asm__ volatile("lock btsq %2, %0; setc %1" : "+m"(bits), "=q"(was_set) : "r"(64L + self));
  CHECK(was_set == (round != 0));

  // A register of each kind, and the flags, stay live across an operation on the stack.
  long local = 5;
  long other = 7;
  double kept = self + 0.5;
  char less;
  __asm__ volatile("cmp $8, %1; xchg %0, %1; setl %2"
                   : "+m"(local), "+c"(other), "=q"(less), "+x"(kept));
  CHECK(local == 7 && other == 5 && less && kept == self + 0.5);
#else
  ticket = __sync_fetch_and_add(&inline_sum, ticket);
  __sync_fetch_and_add(&inline_count, 1);
  CHECK((__sync_fetch_and_or(&bits[1], 1 << self) >> self & 1) == (round != 0));
#endif
  seen[self].inline_tickets += ticket;
}

static void work(void* unused) {
  (void)unused;
  static edsm_barrier_t start;
  const int self = edsm_worker();
  seen[self].node = edsm_node();
  for (int round = 0; round < rounds; ++round) {
    edsm_barrier(&start, edsm_slots());
    built_in_forms(self);
    swapping_forms(self, round);
    locking_forms();
    assembly_forms(self, round);
  }
}

int main(void) {
  const int workers = edsm_slots();
  const int all = workers * rounds;
  const int everyone = (1 << workers) - 1;
  edsm_run(workers, work, NULL);
  long tickets = 0;
  long tokens = token;
  long inline_tickets = 0;
  for (int worker = 0; worker < workers; ++worker) {
    tickets += seen[worker].tickets;
    tokens += seen[worker].tokens;
    inline_tickets += seen[worker].inline_tickets;
  }
  CHECK(bytes == all && shorts == all && ints == all && longs == 3L * all);
  CHECK(downwards == -2 * all && tickets == all * (all + 1) / 2);
  CHECK(ors == everyone && ands == ~everyone && xors == 0 && nands == 0);
  CHECK(tokens == rounds * workers * (workers + 1) / 2);
  CHECK(wide == (unsigned __int128)all << 63 && sync_wide == wide);
  CHECK(floats == 0.5F * all && doubles == 0.25 * all);
  CHECK(swapped == all && minimum == 1001 - all);
  const Large last = large;
  CHECK(last.parts[4] == all);
  CHECK(under_spin_lock == all && under_flag == all);
  CHECK(inline_tickets == all * (all - 1) / 2 && inline_count == all);
  CHECK(bits[0] == 0 && bits[1] == (unsigned long)everyone);
  printf("last node %d\n", seen[workers - 1].node);
}

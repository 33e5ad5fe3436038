/* Threads that synchronise by volatile flags and by spin locks. It is built with --distribute and
 * without, so it starts its workers itself. */
#include <unistd.h>

#include "../threads/cases.h"

enum { rounds = 20, longs_in_page = 512 };
static int workers;

static void on_all(void (*body)(void*)) { edsm_run(workers, body, NULL); }

/* Each worker in turn finds what the one before has written on other pages, and passes the flag on.
 */
static volatile int turn;
static long relayed[4][longs_in_page];
static void take_turns(void* unused) {
  (void)unused;
  for (int mine = edsm_worker(); mine < rounds * workers; mine += workers) {
    while (turn != mine) continue;
    for (int page = 0; page < 4; ++page) CHECK(relayed[page][page]++ == mine);
    turn = mine + 1;
  }
}
static void relay(void) { on_all(take_turns); }

/* The flag is up before the reader first looks, and its writer never releases. */
static struct Late {
  volatile double flag;
  long gap[2 * longs_in_page];
  long value;
  volatile char seen;
}* late;
static void look_late(void* unused) {
  (void)unused;
  static edsm_barrier_t barrier;
  if (edsm_worker() == 0) late->flag = 0;
  if (edsm_worker() == workers - 1) late->value = 0;
  edsm_barrier(&barrier, workers);
  if (edsm_worker() == 0) {
    late->value = 42;
    late->flag = 1;
    while (!late->seen) continue;
  } else if (edsm_worker() == workers - 1) {
    usleep(20000);
    while (late->flag == 0) continue;
    CHECK(late->value == 42);
    late->seen = 1;
  }
}
static void late_look(void) {
  late = edsm_malloc(sizeof *late);
  late->seen = 0;
  on_all(look_late);
}

/* The word is taken by an atomic, watched by volatile loads, and given back by a volatile store. */
static volatile uint64_t lock;
static long counts[3][longs_in_page];
static int looks_first;
static void count_under_lock(void* unused) {
  (void)unused;
  for (int round = 0; round < rounds; ++round) {
    while (edsm_atomic_exchange(&lock, sizeof lock, 1) != 0) {
      while (looks_first && lock != 0) continue;
    }
    ++counts[1][0];
    __asm__ volatile("" ::: "memory");
    lock = 0;
  }
}
static void test_and_test_and_set(void) {
  for (looks_first = 0; looks_first < 2; ++looks_first) on_all(count_under_lock);
  CHECK(counts[1][0] == 2L * rounds * workers);
}

/* One instruction copies several words, of which only a later one changes. */
struct Pair {
  long first;
  long second;
};
static volatile struct Pair asked __attribute__((aligned(16)));
static volatile struct Pair answered __attribute__((aligned(16)));
static void pass_pairs(void* unused) {
  (void)unused;
  for (long round = 1; round <= 3; ++round) {
    struct Pair copy = {0, round};
    if (edsm_worker() == 0) {
      asked = copy;
      while (answered.second != round) continue;
    } else if (edsm_worker() == workers - 1) {
      for (copy.second = 0; copy.second != round;) copy = asked;
      answered.second = round;
    }
  }
}
static void wide_flags(void) { on_all(pass_pairs); }

/* With -flto it keeps its array below the stack pointer, unless it is compiled by `edgedsm cc`. */
__attribute__((noinline)) static long sum_of_locals(int count) {
  volatile long terms[8];
  long sum = 0;
  for (int at = 0; at < count; ++at) terms[at] = at + 1;
  for (int at = 0; at < count; ++at) sum += terms[at];
  return sum;
}
static void locals(void) { CHECK(sum_of_locals(8 - edsm_node()) == 36); }

/* Neighbouring words that one worker each uses, and an array of which each sweeps a part. */
static volatile long own[threads];
static _Alignas(4096) volatile long swept[threads][4 * longs_in_page];
static void use_own(void* unused) {
  (void)unused;
  for (int step = 0; step < 100000; ++step) {
    own[edsm_worker()] += 1;
    swept[edsm_worker()][step % (4 * longs_in_page)] += 1;
  }
}
static void private_use(void) {
  on_all(use_own);
  for (int worker = 0; worker < workers; ++worker) CHECK(own[worker] == 100000);
}

#ifdef _OPENMP
/* One side has only the flushes that a critical section implies, and the other only real ones. */
static void implied_flushes(void) {
  static int there[longs_in_page * 4];
  static int back[longs_in_page * 4];
#pragma omp parallel num_threads(workers)
  for (int round = 1; round <= rounds; ++round) {
    if (edsm_worker() == workers - 1) {
#pragma omp critical
      there[longs_in_page * 2] = round;
      for (int seen = 0; seen != round;) {
#pragma omp critical
        seen = back[longs_in_page * 2];
      }
    } else if (edsm_worker() == 0) {
      while (there[longs_in_page * 2] != round) {
#pragma omp flush
      }
      back[longs_in_page * 2] = round;
#pragma omp flush
    }
  }
}

/* The lock is given back by a store that is neither volatile nor atomic, and nothing releases it.
 */
static void plain_unlock(void) {
  static int word[longs_in_page * 4];
  int total = 0;
#pragma omp parallel num_threads(workers)
  {
    while (__sync_lock_test_and_set(&word[longs_in_page * 2], 1)) continue;
    ++total;
    __sync_synchronize();
    word[longs_in_page * 2] = 0;
    /* It waits for the others where no node would release unless it were made to. */
    static int finished;
    __atomic_fetch_add(&finished, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&finished, __ATOMIC_RELAXED) != workers) continue;
  }
  CHECK(total == workers);
}
#endif

int main(int argc, char** argv) {
  static const struct Case cases[] = {CASE(relay),           CASE(wide_flags),
                                      CASE(locals),          CASE(late_look),
                                      CASE(private_use),     CASE(test_and_test_and_set),
#ifdef _OPENMP
                                      CASE(implied_flushes), CASE(plain_unlock),
#endif
                                      {NULL, NULL}};
  workers = edsm_slots();
  return run_cases(argc, argv, cases);
}

// OpenMP programs that are each slow for one reason. A comment marks the line to be named.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { page_words = 512 };

static long total;

// A sleep takes exactly this long in virtual time, however busy the machine is.
static void work(int milliseconds) { usleep(1000 * milliseconds); }

static void serial(void) {
  work(20000);
#pragma omp parallel  // serial
  work(100);
}

// Each thread is the slow one in turn, so their totals are the same.
static void imbalance(void) {
#pragma omp parallel
  for (int round = 0; round < 8; ++round) {
    work(round % omp_get_num_threads() == omp_get_thread_num() ? 2000 : 10);
#pragma omp barrier  // imbalance
    work(1);
  }
}

static void barriers(void) {
#pragma omp parallel
  for (int round = 0; round < 1000; ++round) {
#pragma omp barrier  // barriers
  }
}

static void lock(void) {
  static omp_lock_t guard;
  omp_init_lock(&guard);
#pragma omp parallel
  for (int round = 0; round < 40; ++round) {
    omp_set_lock(&guard);  // lock
    work(100);
    omp_unset_lock(&guard);
    work(10);
  }
}

static void add_up(long rounds) {
#pragma omp parallel
  for (long round = 0; round < rounds; ++round)
    __atomic_fetch_add(&total, 1, __ATOMIC_RELAXED);  // atomics
}

static void calls(void) {
  FILE* sink = fopen("/dev/null", "w");
#pragma omp parallel
  for (int round = 0; round < 500; ++round) {
    fputc('x', sink);  // calls-on-node-zero
  }
  fclose(sink);
}

static void false_sharing(void) {
  enum { pages = 32 };
  long* words = calloc(pages * page_words, sizeof *words);
#pragma omp parallel
  for (int round = 1; round <= 40; ++round) {
    const int threads = omp_get_num_threads();
    for (int at = omp_get_thread_num(); at < pages * page_words; at += threads)
      words[at] += round * 0x0101010101;  // false-sharing
#pragma omp barrier
  }
  total = words[1];
  free(words);
}

// One thread rewrites its block in each round, or all do. Each thread then reads a written block.
static void exchange(int only_first_writes) {
  enum { block = 256 * page_words };
  long* words = aligned_alloc(4096, (size_t)omp_get_max_threads() * block * sizeof *words);
  long sum = 0;
#pragma omp parallel reduction(+ : sum)
  for (int round = 1; round <= 10; ++round) {
    const long me = omp_get_thread_num();
    const long source = only_first_writes ? 0 : (me + 1) % omp_get_num_threads();
    if (!only_first_writes || me == 0) memset(&words[me * block], round, block * sizeof *words);
#pragma omp barrier
    for (int at = 0; at < block; at += 64) sum += words[source * block + at] & 1;  // moved
#pragma omp barrier
  }
  total = sum;
  free(words);
}

int main(int count, char** arguments) {
  const char* const name = count > 1 ? arguments[1] : "";
  if (strcmp(name, "serial") == 0) serial();
  if (strcmp(name, "imbalance") == 0) imbalance();
  if (strcmp(name, "barriers") == 0) barriers();
  if (strcmp(name, "lock") == 0) lock();
  if (strcmp(name, "atomics") == 0) add_up(1000);
  if (strcmp(name, "calls-on-node-zero") == 0) calls();
  if (strcmp(name, "false-sharing") == 0) false_sharing();
  if (strcmp(name, "transfer") == 0) exchange(0);
  if (strcmp(name, "hot-home") == 0) exchange(1);
  if (strcmp(name, "long") == 0) {
    alarm(300);
    add_up(1000);
    puts("under way");
    fflush(stdout);
    add_up(2000000000);
  }
  return 0;
}

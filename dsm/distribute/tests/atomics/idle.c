/* Atomics that change nothing. */
#include <edgedsm/edgedsm.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 20, PAGES = 100, PAGE_WORDS = 512 };

static long* words;

/* Node 1 spins on a word of node 0's, which also uses the word's page meanwhile. */
static void spin(void* unused) {
  (void)unused;
  for (long round = 1; round <= ROUNDS; ++round) {
    if (edsm_worker() == 1) {
      while (__atomic_load_n(words, __ATOMIC_ACQUIRE) < round) {
      }
      continue;
    }
    for (int step = 0; step < 10; ++step) {
      usleep(100);
      __atomic_fetch_add(&words[8], 1, __ATOMIC_RELAXED);
    }
    __atomic_store_n(words, round, __ATOMIC_RELEASE);
  }
}

/* Node 0 loads by compare-and-swap from pages that node 1 has copies of. */
static void load_by_swap(void* unused) {
  (void)unused;
  static edsm_barrier_t barrier;
  for (int round = 0; round < ROUNDS; ++round) {
    long sum = 0;
    for (long page = 0; page < PAGES; ++page) {
      long* const word = &words[page * PAGE_WORDS];
      sum += edsm_worker() == 0 ? __sync_val_compare_and_swap(word, 0, 0) : word[1];
    }
    if (sum != 0) puts("a word has changed");
    edsm_barrier(&barrier, 2);
  }
}

/* Node 1 guesses the word's value with a plain load, and node 0 changes it meanwhile. */
static void guess_plainly(void* unused) {
  (void)unused;
  static edsm_barrier_t barrier;
  for (long round = 0; round < ROUNDS; ++round) {
    edsm_barrier(&barrier, 2);
    long old = *words;
    usleep(edsm_worker() == 0 ? 500 : 1000);
    while (
        !__atomic_compare_exchange_n(words, &old, old + 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      old = *words;
  }
}

int main(int argc, char** argv) {
  words = edsm_alloc(sizeof(long) * PAGES * PAGE_WORDS, "words", 0);
  const char* const name = argv[argc - 1];
  edsm_run(2,
           strcmp(name, "spin") == 0   ? spin
           : strcmp(name, "load") == 0 ? load_by_swap
                                       : guess_plainly,
           NULL);
  printf("%ld\n", words[0]);
}

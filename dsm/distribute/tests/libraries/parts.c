/* An ordinary shared library. */
#include "parts.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char* text;

__attribute__((constructor)) static void begin(void) {
  text = strdup("made once");
  puts("constructed");
}

__attribute__((destructor)) static void end(void) { printf("destroyed, %s\n", text); }

static const char* greeting(void) { return text; }

static int scale = 1;
static void set_scale(int given) { scale = given; }
static int scaled(int value) { return scale * value; }

static long count_under_mutex(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static long count;
  pthread_mutex_lock(&mutex);
  const long now = ++count;
  pthread_mutex_unlock(&mutex);
  return now;
}

static long count_atomically(void) {
  static long count;
  return __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
}

/* NOLINTBEGIN(readability-non-const-parameter): the built-ins write there. */
/* On x86 these two are too short for a jump. */
static void add(int* word, int amount) { __atomic_fetch_add(word, amount, __ATOMIC_RELAXED); }
static int exchange(int* word, int value) {
  return __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST);
}

static void spin_lock(int* lock) {
  while (!__sync_bool_compare_and_swap(lock, 0, 1)) {
    while (__atomic_load_n(lock, __ATOMIC_RELAXED) != 0) continue;
  }
}
static void spin_unlock(int* lock) { __atomic_store_n(lock, 0, __ATOMIC_RELEASE); }

#ifdef BY_FENCES
static void raise_flag(int* flag) {
  __atomic_thread_fence(__ATOMIC_RELEASE);
  __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
}
static int flag_is_raised(const int* flag) {
  const int raised = __atomic_load_n(flag, __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  return raised;
}
#else
static void raise_flag(int* flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }
static int flag_is_raised(const int* flag) { return __atomic_load_n(flag, __ATOMIC_ACQUIRE); }
#endif
/* NOLINTEND(readability-non-const-parameter) */

static int* published;
static void publish(int value) {
  int* const box = malloc(sizeof *box);
  *box = value;
  __atomic_store_n(&published, box, __ATOMIC_RELEASE);
}
static int await(void) {
  while (__atomic_load_n(&published, __ATOMIC_ACQUIRE) == NULL) continue;
  return *published;
}

static int* own_counter(void) {
  static __thread int counter = 7;
  return &counter;
}

static void* call(void* body) {
  ((void (*)(void))body)();
  return NULL;
}
static void in_own_thread(void (*body)(void)) {
  pthread_t thread;
  pthread_create(&thread, NULL, call, (void*)body);
  pthread_join(thread, NULL);
}

static int sum_in_parallel(int count) {
  int sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(4)
  for (int term = 1; term <= count; ++term) sum += term;
  return sum;
}

const struct Parts parts = {greeting,         set_scale,   scaled,        count_under_mutex,
                            count_atomically, add,         exchange,      spin_lock,
                            spin_unlock,      publish,     await,         raise_flag,
                            flag_is_raised,   own_counter, in_own_thread, sum_in_parallel};

/* Uses parts.c from threads on every node. It is linked with it, or else loads the file in LIBRARY.
 */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <omp.h>
#include <unistd.h>

#include "../threads/cases.h"
#include "parts.h"

#pragma weak parts
static const struct Parts* library = &parts;
enum { rounds = 50, ints_in_page = 1024 };

static void load(int number) {
  (void)number;
  void* const handle = dlopen(getenv("LIBRARY"), RTLD_LAZY);
  CHECK(handle != NULL && handle == dlopen(getenv("LIBRARY"), RTLD_NOW) && dlerror() == NULL);
  library = dlsym(handle, "parts");
  CHECK(library != NULL && dlclose(handle) == 0);
}

static void* handle_of_libm;
static void look_up(int number) {
  double (*const square_root)(double) = (double (*)(double))dlsym(handle_of_libm, "sqrt");
  CHECK(square_root(4.0 * number * number) == 2.0 * number);
  CHECK(dlsym(handle_of_libm, "nothing") == NULL && strstr(dlerror(), "nothing") != NULL);
  CHECK(dlopen("libnothing.so", RTLD_NOW) == NULL && strstr(dlerror(), "libnothing.so") != NULL);
  CHECK(dlerror() == NULL);
  CHECK(dlsym(dlopen(NULL, RTLD_NOW), "malloc") == (void*)malloc);
  CHECK(dlsym(RTLD_NEXT, "malloc") == (void*)malloc);
}
static void handles(void) {
  handle_of_libm = dlopen("libm.so.6", RTLD_NOW);
  in_threads(look_up);
}

static void read_variables(int number) {
  CHECK(strcmp(library->greeting(), "made once") == 0 && library->scaled(number) == 3 * number);
}
static void variables(void) {
  library->set_scale(3);
  in_threads(read_variables);
}

static int* words;
static void count(int number) {
  for (int round = 0; round < rounds; ++round) {
    library->count_under_mutex();
    library->count_atomically();
    /* The library and the program share one counter. */
    number % 2 == 0 ? library->add(&words[0], 2) : (void)__sync_fetch_and_add(&words[0], 2);
    library->add(&words[ints_in_page], library->exchange(&words[2 * ints_in_page], 1));
    library->spin_lock(&words[3 * ints_in_page]);
    ++words[4 * ints_in_page];
    library->spin_unlock(&words[3 * ints_in_page]);
  }
}
static void counters(void) {
  const int all = threads * rounds;
  words = calloc(5 * ints_in_page, sizeof *words);
  in_threads(count);
  CHECK(library->count_under_mutex() == all + 1 && library->count_atomically() == all + 1);
  CHECK(words[0] == 2 * all && words[ints_in_page] == all - 1 && words[4 * ints_in_page] == all);
}

static void hand_over(int number) {
  if (number == 0) library->publish(42);
  CHECK(library->await() == 42);
}
static void own_flag(void) { in_threads(hand_over); }

/* The flag's home raises it, and another node is the home of what it guards. Nothing else is in the
 * flag's page, since a fault of the program's own code has no page guarded. */
static struct __attribute__((aligned(4096))) {
  int flag;
  int gap[2 * ints_in_page];
  int value;
  int rest[2 * ints_in_page];
} notes[2];
static void callers_flag(void) {
  for (int waits = 0; waits < 2; ++waits) {
#pragma omp parallel num_threads(edsm_slots())
    {
      const int last = omp_get_thread_num() == omp_get_num_threads() - 1;
      if (omp_get_thread_num() == 0) notes[waits].flag = 0;
      if (last) notes[waits].value = 0;
#pragma omp barrier
      if (last && waits) CHECK(!library->flag_is_raised(&notes[waits].flag));
#pragma omp barrier
      if (omp_get_thread_num() == 0) {
        notes[waits].value = 42;
        library->raise_flag(&notes[waits].flag);
        usleep(waits ? 0 : 200000);
      } else if (last) {
        usleep(waits ? 0 : 50000);
        while (!library->flag_is_raised(&notes[waits].flag)) continue;
        CHECK(notes[waits].value == 42);
      }
      /* The raiser does not release until the flag has been seen. */
      static volatile int seen;
      if (last) seen = waits + 1;
      while (seen <= waits) continue;
    }
  }
}

static void use_own_counter(int number) {
  CHECK(*library->own_counter() == 7);
  *library->own_counter() = 100 + number;
}
static void thread_locals(void) {
  *library->own_counter() = 0;
  in_threads(use_own_counter);
  in_threads(use_own_counter);
  /* A team's threads keep theirs from one region to the next. */
  for (int region = 0; region < 3; ++region) {
#pragma omp parallel num_threads(threads)
    CHECK((*library->own_counter())++ == region + (omp_get_thread_num() == 0 ? 0 : 7));
  }
}

/* Libraries keep much of their threads' state under keys. */
static pthread_key_t keys[40];
static void find_no_value(int number) {
  (void)number;
  CHECK(pthread_getspecific(keys[0]) == NULL && pthread_getspecific(keys[39]) == NULL);
}
static void* run_teams(void* unused) {
  for (long region = 0; region < 3; ++region) {
#pragma omp parallel num_threads(3)
    for (int at = 0; at < 40; ++at) {
      const long own = 100 * omp_get_thread_num() + at + 1;
      CHECK(pthread_getspecific(keys[at]) == (void*)(region * own));
      CHECK(pthread_setspecific(keys[at], (void*)((region + 1) * own)) == 0);
    }
  }
  return unused;
}
static void key_values(void) {
  for (int at = 0; at < 40; ++at) CHECK(pthread_key_create(&keys[at], NULL) == 0);
  pthread_t leader;
  CHECK(pthread_create(&leader, NULL, run_teams, NULL) == 0 && pthread_join(leader, NULL) == 0);
  in_threads(find_no_value);
}

static int* mains_counter;
static void follow_pointer(int number) {
  (void)number;
  CHECK(library->own_counter() != mains_counter);
  *mains_counter += 1000;
}
static void thread_local_pointer(void) {
  mains_counter = library->own_counter();
  *mains_counter = 5;
  elsewhere(follow_pointer);
  CHECK(*library->own_counter() == 1005);
}

static __thread int programs_own = 11;
static int called_on = -1;
static void called_back(void) {
  CHECK(programs_own++ == 11);
  called_on = edsm_node();
}
static void own_thread(void) {
  programs_own = 0;
  library->in_own_thread(called_back);
  CHECK(called_on >= 0 && programs_own == 0);
}

static void own_team(void) { CHECK(library->sum_in_parallel(1000) == 500500); }

int main(int argc, char** argv) {
  static const struct Case cases[] = {
      CASE(handles),       CASE(variables),    CASE(counters),
      CASE(own_flag),      CASE(callers_flag), CASE(thread_local_pointer),
      CASE(thread_locals), CASE(own_thread),   CASE(own_team),
      CASE(key_values),    {NULL, NULL}};
  if (library == NULL) in_threads(load);
  return run_cases(argc, argv, cases);
}

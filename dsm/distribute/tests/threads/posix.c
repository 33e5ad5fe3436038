/* pthreads, POSIX semaphores and C11's threads. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/sysinfo.h>
#include <threads.h>
#include <unistd.h>

#include "cases.h"

enum { rounds = 50 };

static long total;
static pthread_barrier_t barrier;
static sem_t semaphore;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void* identify(void* handle) {
  CHECK(pthread_equal(pthread_self(), *(pthread_t*)handle));
  CHECK(pthread_join(pthread_self(), NULL) == EDEADLK);
  CHECK(pthread_setname_np(pthread_self(), "helper") == 0);
  sem_wait(&semaphore);
  return &total;
}

static void joins(void) {
  pthread_t thread;
  void* result = NULL;
  sem_init(&semaphore, 0, 0);
  CHECK(pthread_create(&thread, NULL, identify, &thread) == 0);
  CHECK(!pthread_equal(thread, pthread_self()));
  CHECK(pthread_tryjoin_np(thread, &result) == EBUSY);
  struct timespec limit = from_now(CLOCK_REALTIME, 2);
  CHECK(pthread_timedjoin_np(thread, &result, &limit) == ETIMEDOUT);
  for (char name[16] = ""; strcmp(name, "helper") != 0; usleep(100))
    CHECK(pthread_getname_np(thread, name, sizeof name) == 0);
  sem_post(&semaphore);
  limit = from_now(CLOCK_REALTIME, for_ever_ms);
  CHECK(pthread_timedjoin_np(thread, &result, &limit) == 0 && result == &total);
}

static void* post(void* unused) {
  sem_post(&semaphore);
  return unused;
}

/* More than can exist at once, so each must give its worker back. */
static void many_detached(void) {
  pthread_attr_t detached;
  pthread_attr_init(&detached);
  pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
  sem_init(&semaphore, 0, 0);
  for (int made = 0; made < 2100; ++made) {
    pthread_t thread;
    CHECK(pthread_create(&thread, made % 2 == 0 ? &detached : NULL, post, NULL) == 0);
    if (made % 4 == 1) CHECK(pthread_detach(thread) == 0);
    sem_wait(&semaphore);
    if (made % 4 == 3) CHECK(pthread_detach(thread) == 0);
  }
}

static void* use_a_large_stack(void* unused) {
  volatile char frame[40 << 20];
  frame[0] = frame[sizeof frame - 1] = 1;
  return frame[0] == 1 ? &total : unused;
}

static void stack_size(void) {
  pthread_attr_t large;
  pthread_attr_init(&large);
  pthread_attr_setstacksize(&large, 48 << 20);
  pthread_t thread;
  void* result = NULL;
  CHECK(pthread_create(&thread, &large, use_a_large_stack, NULL) == 0);
  CHECK(pthread_join(thread, &result) == 0 && result == &total);
}

static char trail[8];
static void note(void* letter) { strcat(trail, letter); }

static void exit_from_below(void) {
  pthread_cleanup_push(note, "x");
  pthread_cleanup_pop(0);
  pthread_cleanup_push(note, "a");
  pthread_exit(trail);
  pthread_cleanup_pop(0);
}

static void* exit_early(void* unused) {
  pthread_cleanup_push(note, "c");
  pthread_cleanup_push(note, "b");
  exit_from_below();
  pthread_cleanup_pop(0);
  pthread_cleanup_pop(0);
  return unused;
}

static void exits(void) {
  pthread_t thread;
  void* result = NULL;
  pthread_create(&thread, NULL, exit_early, NULL);
  pthread_join(thread, &result);
  CHECK(result == trail && strcmp(trail, "abc") == 0);
}

static void* outlive_main(void* unused) {
  usleep(20000);
  puts("the last thread ends");
  return unused;
}

static void main_exits(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, outlive_main, NULL);
  pthread_exit(NULL);
}

static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t checked;
static pthread_spinlock_t spin;
static long tried_total, recursive_total, spin_total;

static void count_under_locks(int number) {
  for (int round = 0; round < rounds; ++round) {
    const struct timespec limit = from_now(CLOCK_REALTIME, for_ever_ms);
    CHECK((number % 2 == 0 ? pthread_mutex_lock(&mutex)
                           : pthread_mutex_timedlock(&mutex, &limit)) == 0);
    ++total;
    pthread_mutex_unlock(&mutex);

    while (pthread_mutex_trylock(&checked) != 0) sched_yield();
    CHECK(pthread_mutex_lock(&checked) == EDEADLK && pthread_mutex_trylock(&checked) == EBUSY);
    ++tried_total;
    pthread_mutex_unlock(&checked);
    CHECK(pthread_mutex_unlock(&checked) == EPERM);

    pthread_mutex_lock(&recursive);
    CHECK(pthread_mutex_lock(&recursive) == 0 && pthread_mutex_trylock(&recursive) == 0);
    pthread_mutex_unlock(&recursive);
    pthread_mutex_unlock(&recursive);
    ++recursive_total;
    CHECK(pthread_mutex_unlock(&recursive) == 0);
    CHECK(pthread_mutex_unlock(&recursive) == EPERM);

    if (pthread_spin_trylock(&spin) != 0) pthread_spin_lock(&spin);
    ++spin_total;
    pthread_spin_unlock(&spin);
  }
}

static void mutexes(void) {
  pthread_mutexattr_t type;
  pthread_mutexattr_init(&type);
  pthread_mutexattr_settype(&type, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutex_init(&checked, &type);
  pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
  total = 0;
  in_threads(count_under_locks);
  CHECK(total == threads * rounds && tried_total == total);
  CHECK(recursive_total == total && spin_total == total);
}

static void find_it_held(int number) {
  CHECK(pthread_mutex_trylock(&mutex) == EBUSY);
  const struct timespec limit = from_now(CLOCK_MONOTONIC, number);
  CHECK(pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &limit) == ETIMEDOUT);
  CHECK(has_passed(CLOCK_MONOTONIC, limit));
}

static void find_it_free_in_turn(int number) {
  for (int turn = 0; turn < 3 * threads; ++turn) {
    if (turn % threads == number)
      CHECK(pthread_mutex_trylock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
    pthread_barrier_wait(&barrier);
  }
}

static void tries(void) {
  pthread_mutex_lock(&mutex);
  in_threads(find_it_held);
  pthread_mutex_unlock(&mutex);
  pthread_barrier_init(&barrier, NULL, threads);
  in_threads(find_it_free_in_turn);
}

static void take_turns(int number) {
  const struct timespec limit = from_now(CLOCK_REALTIME, for_ever_ms);
  for (int round = 0; round < rounds; ++round) {
    pthread_mutex_lock(&mutex);
    while (total % threads != number)
      CHECK((number < 2 ? pthread_cond_wait(&condition, &mutex)
                        : pthread_cond_timedwait(&condition, &mutex, &limit)) == 0);
    ++total;
    pthread_mutex_unlock(&mutex);
    pthread_cond_broadcast(&condition);
  }
}

static void time_out(int number) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  const clockid_t clock = number % 2 == 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME;
  pthread_condattr_setclock(&attributes, clock);
  pthread_cond_t silent;
  pthread_cond_init(&silent, &attributes);
  const struct timespec limit = from_now(clock, 3);
  pthread_mutex_lock(&mutex);
  CHECK(pthread_cond_timedwait(&silent, &mutex, &limit) == ETIMEDOUT && has_passed(clock, limit));
  CHECK(pthread_cond_clockwait(&silent, &mutex, clock, &(struct timespec){0, -1}) == EINVAL);
  CHECK(pthread_mutex_trylock(&mutex) == EBUSY);
  pthread_mutex_unlock(&mutex);
  pthread_cond_destroy(&silent);
}

static void conditions(void) {
  total = 0;
  in_threads(take_turns);
  CHECK(total == threads * rounds);
  in_threads(time_out);
}

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static long pair[2][1024];

static void read_and_write(int number) {
  pthread_rwlock_rdlock(&rwlock);
  pthread_barrier_wait(&barrier); /* all hold it at once */
  const struct timespec limit = from_now(CLOCK_REALTIME, 1);
  CHECK(pthread_rwlock_trywrlock(&rwlock) == EBUSY);
  CHECK(pthread_rwlock_timedwrlock(&rwlock, &limit) == ETIMEDOUT);
  pthread_rwlock_unlock(&rwlock);
  for (int round = 0; round < rounds; ++round) {
    if (round % 2 == number % 2) {
      pthread_rwlock_wrlock(&rwlock);
      CHECK(pthread_rwlock_tryrdlock(&rwlock) == EBUSY);
      ++pair[0][0];
      ++pair[1][0];
    } else {
      pthread_rwlock_rdlock(&rwlock);
      CHECK(pair[0][0] == pair[1][0]);
    }
    pthread_rwlock_unlock(&rwlock);
  }
}

static void rwlocks(void) {
  pthread_barrier_init(&barrier, NULL, threads);
  in_threads(read_and_write);
  CHECK(pair[0][0] == threads * rounds / 2);
}

enum { many_reads = 300 };

static void read_pair(void) {
  pthread_rwlock_rdlock(&rwlock);
  const long first = pair[0][0];
  CHECK(pthread_rwlock_tryrdlock(&rwlock) == 0);
  pthread_rwlock_unlock(&rwlock);
  CHECK(pair[1][0] == first);
  pthread_rwlock_unlock(&rwlock);
}

static void only_read(int number) {
  (void)number;
  for (int round = 0; round < many_reads; ++round) {
    read_pair();
    pthread_barrier_wait(&barrier);
  }
}

static void readers(void) {
  pthread_barrier_init(&barrier, NULL, threads);
  in_threads(only_read);
}

static void* read_for_long(void* unused) {
  const struct timespec end = from_now(CLOCK_MONOTONIC, 2500);
  while (!has_passed(CLOCK_MONOTONIC, end)) read_pair();
  return unused;
}

/* The thread never learns of the lease that `main` gets, though that lies beside its own. */
static void long_readers(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, read_for_long, NULL);
  usleep(200000);
  read_pair();
  pthread_join(thread, NULL);
}

/* Each thread writes after many reads, so it finds the others reading by their leases. */
static void read_mostly(int number) {
  for (int round = 0; round < rounds; ++round) {
    for (int read = 0; read < 40; ++read) read_pair();
    pthread_barrier_wait(&barrier);
    pthread_rwlock_rdlock(&rwlock);
    CHECK(pair[0][0] == round);
    pthread_barrier_wait(&barrier);
    CHECK(pthread_rwlock_trywrlock(&rwlock) == EBUSY);
    pthread_barrier_wait(&barrier);
    pthread_rwlock_unlock(&rwlock);
    if (round % threads == number) {
      pthread_rwlock_wrlock(&rwlock);
      ++pair[0][0];
      ++pair[1][0];
      pthread_rwlock_unlock(&rwlock);
    }
    /* Nothing but the lock tells a reader of the write. */
    for (long seen = round; seen == round;) {
      pthread_rwlock_rdlock(&rwlock);
      seen = pair[0][0];
      CHECK(pair[1][0] == seen);
      pthread_rwlock_unlock(&rwlock);
      usleep(500); /* readers that always overlap would keep a writer out */
    }
  }
}

static void seldom_written(void) {
  pair[0][0] = pair[1][0] = 0;
  pthread_barrier_init(&barrier, NULL, threads);
  in_threads(read_mostly);
}

static int phases[threads];

static void meet(int number) {
  for (int round = 1; round <= rounds; ++round) {
    phases[number] = round;
    const int role = pthread_barrier_wait(&barrier);
    if (role == PTHREAD_BARRIER_SERIAL_THREAD) ++total;
    CHECK(phases[(number + 1) % threads] == round);
    pthread_barrier_wait(&barrier);
    CHECK(total == round);
  }
}

static void barriers(void) {
  total = 0;
  CHECK(pthread_barrier_init(&barrier, NULL, 0) == EINVAL);
  pthread_barrier_init(&barrier, NULL, threads);
  in_threads(meet);
}

enum { page_words = 512, block_words = 4 * page_words };
static _Alignas(4096) long blocks[threads][block_words];

/* Each thread goes on to write the block that its neighbour touched first. */
static void take_over_block(int number) {
  for (int round = 0; round <= rounds; ++round) {
    long* const block = blocks[round == 0 ? number : (number + 1) % threads];
    for (int word = 0; word < block_words; ++word) CHECK(block[word]++ == round);
    pthread_barrier_wait(&barrier);
  }
}

static void moving_homes(void) {
  pthread_barrier_init(&barrier, NULL, threads);
  in_threads(take_over_block);
}

static void* stand_in(void* step) {
  for (int round = 0; round < 3; ++round) {
    ++*(int*)step;
    const int role = pthread_barrier_wait(&barrier);
    if (role == PTHREAD_BARRIER_SERIAL_THREAD) ++total;
    for (int other = 0; other < threads; ++other) CHECK(phases[other] == *(int*)step);
    pthread_barrier_wait(&barrier);
  }
  return NULL;
}

/* In turn, each thread lets a new one take its place, while the others wait at the barrier. */
static void be_replaced(int number) {
  /* A stand-in that started before one of the four would take that thread's node. */
  pthread_barrier_wait(&barrier);
  for (int turn = 0; turn < 2 * threads; ++turn) {
    pthread_t other;
    if (turn % threads != number) {
      stand_in(&phases[number]);
    } else {
      CHECK(pthread_create(&other, NULL, stand_in, &phases[number]) == 0);
      CHECK(pthread_join(other, NULL) == 0);
    }
  }
}

static void stand_ins(void) {
  total = 0;
  memset(phases, 0, sizeof phases);
  pthread_barrier_init(&barrier, NULL, threads);
  in_threads(be_replaced);
  CHECK(total == 2 * threads * 3);
}

static pthread_once_t once;
static long made[2048];
static void make(void) { ++made[1024]; }

/* Each node holds an old copy of `made` when the object is used anew. */
static void make_once(int number) {
  for (int round = 0; round < rounds; ++round) {
    CHECK(made[1024] == round);
    if (number == 0) once = PTHREAD_ONCE_INIT;
    pthread_barrier_wait(&barrier);
    for (int again = 0; again < 2; ++again) pthread_once(&once, make);
    CHECK(made[1024] == round + 1);
    pthread_barrier_wait(&barrier);
  }
}

static void onces(void) {
  pthread_barrier_init(&barrier, NULL, threads);
  in_threads(make_once);
}

static pthread_key_t key;
static int destroyed[threads];

/* The first time, it sets the value again. */
static void destroy(void* count) {
  if (++*(int*)count == 1) pthread_setspecific(key, count);
}

static void use_key(int number) {
  CHECK(pthread_getspecific(key) == NULL);
  pthread_setspecific(key, &destroyed[number]);
  pthread_barrier_wait(&barrier);
  CHECK(pthread_getspecific(key) == &destroyed[number]);
}

static void keys(void) {
  pthread_barrier_init(&barrier, NULL, threads);
  pthread_key_create(&key, NULL);
  pthread_setspecific(key, &total);
  CHECK(pthread_key_delete(key) == 0 && pthread_key_create(&key, destroy) == 0);
  CHECK(pthread_getspecific(key) == NULL);
  in_threads(use_key);
  for (int at = 0; at < threads; ++at) CHECK(destroyed[at] == 2);
}

static void count_under_semaphore(int number) {
  const struct timespec limit = from_now(CLOCK_REALTIME, for_ever_ms);
  for (int round = 0; round < rounds; ++round) {
    CHECK((number % 2 == 0 ? sem_wait(&semaphore) : sem_timedwait(&semaphore, &limit)) == 0);
    ++total;
    CHECK(sem_trywait(&semaphore) == -1 && errno == EAGAIN);
    sem_post(&semaphore);
  }
}

static void semaphores(void) {
  total = 0;
  sem_init(&semaphore, 0, 1);
  in_threads(count_under_semaphore);
  int value = 0;
  sem_getvalue(&semaphore, &value);
  CHECK(total == threads * rounds && value == 1 && sem_trywait(&semaphore) == 0);
  const struct timespec limit = from_now(CLOCK_REALTIME, 1);
  CHECK(sem_timedwait(&semaphore, &limit) == -1 && errno == ETIMEDOUT);
}

static mtx_t c11_mutex;
static cnd_t c11_condition;
static tss_t c11_key;
static once_flag c11_once = ONCE_FLAG_INIT;
static void make_key(void) { CHECK(tss_create(&c11_key, note) == thrd_success); }

static int c11_thread(void* unused) {
  (void)unused;
  call_once(&c11_once, make_key);
  tss_set(c11_key, "k");
  mtx_lock(&c11_mutex);
  CHECK(mtx_trylock(&c11_mutex) == thrd_success);
  total = 1;
  cnd_signal(&c11_condition);
  mtx_unlock(&c11_mutex);
  mtx_unlock(&c11_mutex);
  thrd_exit(-1 - edsm_node());
}

static void c11(void) {
  total = 0;
  trail[0] = 0;
  mtx_init(&c11_mutex, mtx_recursive);
  cnd_init(&c11_condition);
  thrd_t thread;
  int result = 0;
  mtx_lock(&c11_mutex);
  CHECK(thrd_create(&thread, c11_thread, NULL) == thrd_success);
  while (total == 0) cnd_wait(&c11_condition, &c11_mutex);
  mtx_unlock(&c11_mutex);
  CHECK(thrd_join(thread, &result) == thrd_success && result == (edsm_nodes() > 1 ? -2 : -1));
  CHECK(strcmp(trail, "k") == 0);
}

static void count_processors(int number) {
  cpu_set_t set;
  CHECK(sched_getaffinity(0, sizeof set, &set) == 0 && CPU_COUNT(&set) == edsm_slots());
  CHECK(sysconf(_SC_NPROCESSORS_ONLN) == edsm_slots() && get_nprocs() == edsm_slots());
  CHECK(sysconf(_SC_PAGESIZE) == getpagesize());
  CPU_ZERO(&set);
  CPU_SET(number % edsm_slots(), &set);
  CHECK(pthread_setaffinity_np(pthread_self(), sizeof set, &set) == 0);
}

static void processors(void) { in_threads(count_processors); }

static void lock_twice(void) {
  pthread_mutex_lock(&mutex);
  pthread_mutex_lock(&mutex);
}

int main(int argc, char** argv) {
  static const struct Case cases[] = {
      CASE(joins),      CASE(many_detached), CASE(stack_size),   CASE(exits),
      CASE(main_exits), CASE(mutexes),       CASE(tries),        CASE(conditions),
      CASE(rwlocks),    CASE(readers),       CASE(long_readers), CASE(seldom_written),
      CASE(barriers),   CASE(onces),         CASE(keys),         CASE(semaphores),
      CASE(c11),        CASE(processors),    CASE(lock_twice),   CASE(moving_homes),
      CASE(stand_ins),  {NULL, NULL}};
  return run_cases(argc, argv, cases);
}

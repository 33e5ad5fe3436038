/* OpenMP's and POSIX threads' synchronisation, and races. */
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { count = 64 };
static long cells[count], sum;
static long double wide;

static void loops(void) {
#pragma omp parallel for schedule(dynamic)
  for (int at = 0; at < count; ++at) cells[at] = at;
#pragma omp parallel
  {
    int step = 0;
#pragma omp single copyprivate(step)
    step = 1;
#pragma omp for schedule(guided) reduction(+ : sum, wide)
    for (int at = 0; at < count; ++at) sum += cells[count - 1 - at], wide += step;
#pragma omp for ordered schedule(static, 1)
    for (int at = 0; at < count; ++at) {
#pragma omp ordered
      sum += cells[at];
    }
#pragma omp for ordered(1) schedule(static, 1)
    for (int at = 1; at < 4; ++at) { /* few, since libgomp spins while it waits */
#pragma omp ordered depend(sink : at - 1)
      cells[at] = cells[at - 1] + 1;
#pragma omp ordered depend(source)
    }
  }
}

static void locks(void) {
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel
  {
#pragma omp critical
    ++sum;
#pragma omp barrier
#pragma omp critical(named)
    ++sum;
#pragma omp barrier
    omp_set_lock(&lock);
    ++sum;
    omp_unset_lock(&lock);
  }
}

static long fibonacci(int n) {
  if (n < 2) return n;
  long a = 0;
  long b = 0;
#pragma omp task shared(a)
  a = fibonacci(n - 1);
#pragma omp task shared(b)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

static void tasks(void) {
#pragma omp parallel
#pragma omp single
  {
    sum += fibonacci(15);
#pragma omp taskloop grainsize(2) reduction(+ : sum)
    for (int at = 0; at < count; ++at) sum += cells[at]++;
#pragma omp taskgroup
    for (int at = 1; at < count; ++at) {
#pragma omp task depend(in : cells[at - 1]) depend(inout : cells[at])
      cells[at] += cells[at - 1];
    }
    sum += cells[count - 1];
    for (int at = 0; at < count; ++at) {
#pragma omp task
      cells[at] = 0;
    }
  }
}

static void* add(void* mutex) {
  if (mutex != NULL) pthread_mutex_lock(mutex);
  sum += 1; /* adds */
  if (mutex != NULL) pthread_mutex_unlock(mutex);
  return NULL;
}

static void posix(pthread_mutex_t* mutex) {
  pthread_t threads[2];
  for (int at = 0; at < 2; ++at) pthread_create(&threads[at], NULL, add, mutex);
  for (int at = 0; at < 2; ++at) pthread_join(threads[at], NULL);
}

static void no_wait(void) {
#pragma omp parallel
  {
#pragma omp for schedule(static) nowait
    for (int at = 0; at < count; ++at) cells[at] = at; /* fills */
    if (omp_get_thread_num() == 1) sum = cells[0];     /* peeks */
  }
}

int main(int argc, char** argv) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  const char* scenario = argv[argc - 1];
  if (strcmp(scenario, "nowait") == 0) no_wait();
  if (strcmp(scenario, "posix") == 0) posix(NULL);
  if (strcmp(scenario, "orderly") == 0) {
    loops();
    locks();
    tasks();
    posix(&mutex);
  }
  printf("%d threads, %ld %ld\n", omp_get_max_threads(), sum + cells[7], (long)wide);
  return 0;
}

// What each construct of OpenMP and pthreads costs, in the manner of the EPCC benchmarks. It prints
// one JSON object, in microseconds. Arguments choose some of the constructs by name.
//
// A round is one use by every thread. A loop has 16 iterations for each thread, with no work.
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

namespace {

constexpr double least_seconds = 0.01;
constexpr int most_threads = 1024;

struct alignas(4096) Word {
  long value;
};

Word shared_word;
Word own_words[most_threads];  // NOLINT(modernize-avoid-c-arrays): `omp atomic` needs an lvalue
double shared_real;
omp_lock_t omp_lock;
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t read_write_lock = PTHREAD_RWLOCK_INITIALIZER;
sem_t semaphore;
std::FILE* sink;

/// The compiler would drop an empty construct.
void work() { asm volatile(""); }
int iterations() { return 16 * omp_get_num_threads(); }

void region() {
#pragma omp parallel
  work();
}

void reduction() {
  double sum = 0;
#pragma omp parallel reduction(+ : sum)
  sum += 1;
  shared_real = sum;
}

void thread_start() {
  pthread_t thread{};
  pthread_create(&thread, nullptr, [](void* nothing) { return nothing; }, nullptr);
  pthread_join(thread, nullptr);
}

void barrier() {
#pragma omp barrier
}

template <omp_sched_t schedule>
void loop() {
  omp_set_schedule(schedule, schedule == omp_sched_static ? 0 : 1);
  const int count = iterations();
#pragma omp for schedule(runtime)
  for (int at = 0; at < count; ++at) work();
}

void ordered() {
  const int count = omp_get_num_threads();
#pragma omp for ordered schedule(static, 1)
  for (int at = 0; at < count; ++at) {
#pragma omp ordered
    work();
  }
}

void single() {
#pragma omp single
  work();
}

void task() {
#pragma omp task
  work();
#pragma omp taskwait
}

void critical() {
#pragma omp critical
  ++shared_word.value;
}

void lock() {
  omp_set_lock(&omp_lock);
  ++shared_word.value;
  omp_unset_lock(&omp_lock);
}

void trylock() {
  while (pthread_mutex_trylock(&mutex) != 0) {
  }
  ++shared_word.value;
  pthread_mutex_unlock(&mutex);
}

void read_lock() {
  pthread_rwlock_rdlock(&read_write_lock);
  pthread_rwlock_unlock(&read_write_lock);
}

void wait_and_post() {
  sem_wait(&semaphore);
  sem_post(&semaphore);
}

void own_atomic() {
  long& own = own_words[omp_get_thread_num()].value;
#pragma omp atomic
  ++own;
}

void shared_atomic() {
#pragma omp atomic
  ++shared_word.value;
}

void real_atomic() {
#pragma omp atomic
  shared_real += 1;
}

void flush() {
#pragma omp flush
}

void large_malloc() {
  void* const block = std::malloc(1 << 20);
  asm volatile("" : : "r"(block));
  std::free(block);
}

void file_call() {
  if (write(fileno(sink), "x", 1) != 1) std::abort();
}

void stream_call() { std::fputs("text", sink); }

struct Construct {
  const char* name;
  void (*round)();
  /// Otherwise only `main` calls it.
  bool is_for_all = true;
};

double seconds_of(const Construct& construct, long rounds) {
  const double start = omp_get_wtime();
  if (construct.is_for_all) {
#pragma omp parallel firstprivate(construct, rounds)
    for (long round = 0; round < rounds; ++round) construct.round();
  } else {
    for (long round = 0; round < rounds; ++round) construct.round();
  }
  return omp_get_wtime() - start;
}

double microseconds_a_round(const Construct& construct) {
  long rounds = 8;
  seconds_of(construct, rounds);
  while (seconds_of(construct, rounds) < least_seconds) rounds *= 2;
  return 1e6 * seconds_of(construct, rounds) / static_cast<double>(rounds);
}

}  // namespace

int main(int count, char** arguments) {
  const std::span chosen(arguments + 1, count - 1);
  omp_init_lock(&omp_lock);
  sem_init(&semaphore, 0, 1);
  sink = std::fopen("/dev/null", "w");
  const char* separator = "{";
  for (const Construct& construct : {Construct{"region", region, false},
                                     {"reduction", reduction, false},
                                     {"barrier", barrier},
                                     {"static", loop<omp_sched_static>},
                                     {"dynamic", loop<omp_sched_dynamic>},
                                     {"guided", loop<omp_sched_guided>},
                                     {"ordered", ordered},
                                     {"single", single},
                                     {"task", task},
                                     {"critical", critical},
                                     {"lock", lock},
                                     {"trylock", trylock},
                                     {"read-lock", read_lock},
                                     {"semaphore", wait_and_post},
                                     {"own-atomic", own_atomic},
                                     {"shared-atomic", shared_atomic},
                                     {"real-atomic", real_atomic},
                                     {"flush", flush},
                                     {"large-malloc", large_malloc},
                                     {"file-call", file_call},
                                     {"stream-call", stream_call},
                                     {"thread-start", thread_start, false}}) {
    if (!chosen.empty() && std::ranges::count(chosen, std::string_view(construct.name)) == 0)
      continue;
    std::printf("%s\"%s_us\": %g", separator, construct.name, microseconds_a_round(construct));
    separator = ", ";
  }
  std::puts("}");
}

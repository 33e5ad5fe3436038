/* What a thread inherits, and signals, from threads on any node. All of it holds without the DSM.
 */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <errno.h>
#include <fenv.h>
#include <omp.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <unistd.h>

#include "../threads/cases.h"

static sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

static void change(int how, int signal) {
  const sigset_t set = only(signal);
  CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static int is_blocked(int signal) {
  sigset_t set;
  CHECK(pthread_sigmask(SIG_BLOCK, NULL, &set) == 0);
  return sigismember(&set, signal);
}

static int is_pending(int signal) {
  sigset_t set;
  CHECK(sigpending(&set) == 0);
  return sigismember(&set, signal);
}

static void handle(int signal, void (*handler)(int), int flags) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  CHECK(sigaction(signal, &action, NULL) == 0);
}

static void ring_in_ms(long first, long every) {
  const struct itimerval timer = {{0, every * 1000}, {0, first * 1000}};
  CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

static pthread_t start(void* (*body)(void*)) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
  return thread;
}

static int rounds_upward(void) {
  const volatile double one = 1;
  const volatile double tiny = 1e-300;
  const volatile long double wide = 1;
  CHECK((one + tiny > 1) == (wide + tiny > 1));
  return one + tiny > 1;
}

static void expect_changed(int number) {
  (void)number;
  CHECK(rounds_upward() && fetestexcept(FE_OVERFLOW) && is_blocked(SIGUSR1));
  raise(SIGUSR1); /* stays pending, and must end with the thread */
}

static void expect_plain(int number) {
  (void)number;
  CHECK(!rounds_upward() && !fetestexcept(FE_OVERFLOW) && !is_blocked(SIGUSR1));
  change(SIG_BLOCK, SIGUSR1);
  CHECK(!is_pending(SIGUSR1));
}

static void print_upward(int number) {
  (void)number;
  FILE* file = tmpfile();
  char text[8] = "";
  fesetround(FE_UPWARD);
  CHECK(fprintf(file, "%.1f", 0.51) == 3);
  CHECK(fseek(file, 0, SEEK_SET) == 0);
  CHECK(fgets(text, sizeof text, file) && strcmp(text, "0.6") == 0);
  fclose(file);
}

static void* report_mask(void* unused) { return is_blocked(SIGUSR2) ? &errno : unused; }

static void threads_inherit(void) {
  pthread_attr_t attributes;
  const sigset_t asked = only(SIGUSR2);
  pthread_t thread;
  void* blocked = NULL;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &asked);
  CHECK(pthread_create(&thread, &attributes, report_mask, NULL) == 0);
  CHECK(pthread_join(thread, &blocked) == 0 && blocked != NULL);

  fesetround(FE_UPWARD);
  feraiseexcept(FE_OVERFLOW);
  change(SIG_BLOCK, SIGUSR1);
  in_threads(expect_changed);
  fesetenv(FE_DFL_ENV);
  change(SIG_UNBLOCK, SIGUSR1);
  in_threads(expect_plain);
  elsewhere(print_upward);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void use_the_runtime(int number) {
  (void)number;
  static long rounds;
  for (int round = 0; round < 50; ++round) {
    pthread_mutex_lock(&mutex);
    CHECK(++rounds > round);
    pthread_mutex_unlock(&mutex);
    (void)from_now(CLOCK_MONOTONIC, 0);
  }
  CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
}

static void runtime_computes_quietly(void) {
  feclearexcept(FE_ALL_EXCEPT);
  in_threads(use_the_runtime);
  CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
  feenableexcept(FE_ALL_EXCEPT);
  in_threads(use_the_runtime);
  fesetenv(FE_DFL_ENV);
}

static _Thread_local volatile sig_atomic_t own_hits;
static _Thread_local int last_signal;
static atomic_int hits;
static pthread_t last_hit;

static void count(int signal) {
  ++own_hits;
  last_signal = signal;
  ++hits;
}

static void raise_twice(int number) {
  (void)number;
  CHECK(raise(SIGUSR1) == 0 && own_hits == 1);
  change(SIG_BLOCK, SIGUSR1);
  CHECK(raise(SIGUSR1) == 0 && own_hits == 1 && is_pending(SIGUSR1));
  change(SIG_UNBLOCK, SIGUSR1);
  CHECK(own_hits == 2);
}

static void install_count(int number) {
  (void)number;
  handle(SIGUSR1, count, 0);
}

static void raise_once_only(int number) {
  (void)number;
  handle(SIGUSR2, count, SA_RESETHAND);
  CHECK(raise(SIGUSR2) == 0 && own_hits == 1 && signal(SIGUSR2, SIG_DFL) == SIG_DFL);
}

static void raises(void) {
  elsewhere(install_count);
  in_threads(raise_twice);
  elsewhere(raise_once_only);
}

static void write_to_nobody(int number) {
  (void)number;
  int ends[2];
  CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
  CHECK(write(ends[1], "x", 1) == -1 && errno == EPIPE && last_signal == SIGPIPE);
  close(ends[1]);
}

static void broken_pipe(void) {
  handle(SIGPIPE, count, 0);
  elsewhere(write_to_nobody);
}

static void* wait_in_each_way(void* unused) {
  sigset_t set = only(SIGUSR2);
  siginfo_t info;
  CHECK(sigwaitinfo(&set, &info) == SIGUSR2 && info.si_value.sival_int == 42);
  const struct timespec moment = {0, 1000000};
  CHECK(sigtimedwait(&set, &info, &moment) == -1 && errno == EAGAIN);
  int got = 0;
  CHECK(kill(getpid(), SIGUSR2) == 0 && is_pending(SIGUSR2));
  CHECK(sigwait(&set, &got) == 0 && got == SIGUSR2 && !is_pending(SIGUSR2));
  const int file = signalfd(-1, &set, 0);
  struct signalfd_siginfo read_info;
  CHECK(raise(SIGUSR2) == 0 && read(file, &read_info, sizeof read_info) > 0);
  CHECK(read_info.ssi_signo == SIGUSR2 && close(file) == 0);
  handle(SIGUSR2, count, 0);
  CHECK(kill(getpid(), SIGUSR2) == 0 && own_hits == 0);
  sigemptyset(&set);
  CHECK(sigsuspend(&set) == -1 && errno == EINTR && own_hits == 1 && is_blocked(SIGUSR2));
  return unused;
}

static void waits(void) {
  change(SIG_BLOCK, SIGUSR2);
  const pthread_t thread = start(wait_in_each_way);
  CHECK(sigqueue(getpid(), SIGUSR2, (union sigval){42}) == 0);
  pthread_join(thread, NULL);
  change(SIG_UNBLOCK, SIGUSR2);
}

static sem_t go_on;
static int message;

static void note_thread(int signal) {
  CHECK(message == 7 && is_blocked(signal));
  last_hit = pthread_self();
  ++own_hits;
  sem_post(&go_on);
}

static void* compute(void* unused) {
  while (own_hits == 0) {
  }
  return unused;
}

static void* wait_for_mutex(void* unused) {
  pthread_mutex_lock(&mutex);
  CHECK(own_hits == 1);
  pthread_mutex_unlock(&mutex);
  return unused;
}

static void kill_one(void* (*body)(void*), int delay_us) {
  pthread_mutex_lock(&mutex);
  const pthread_t thread = start(body);
  usleep(delay_us);
  message = 7;
  CHECK(pthread_kill(thread, SIGUSR1) == 0 && sem_wait(&go_on) == 0);
  CHECK(pthread_equal(last_hit, thread));
  message = 0;
  pthread_mutex_unlock(&mutex);
  pthread_join(thread, NULL);
}

static void kills_of_threads(void) {
  sem_init(&go_on, 0, 0);
  handle(SIGUSR1, note_thread, 0);
  for (int delay_us = 0; delay_us <= 20000; delay_us += 20000) {
    kill_one(compute, delay_us);
    kill_one(wait_for_mutex, delay_us);
  }
}

/* `main` blocks the signal only after this thread has begun. */
static void* be_interrupted(void* unused) {
  sem_wait(&go_on);
  int ends[2];
  char byte = 0;
  CHECK(pipe(ends) == 0);
  ring_in_ms(5, 5);
  while (own_hits == 0) {
  }
  CHECK(pause() == -1 && errno == EINTR);
  CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR);
  CHECK(sem_wait(&go_on) == -1 && errno == EINTR);
  ring_in_ms(0, 0);
  handle(SIGALRM, SIG_IGN, 0);
  return unused;
}

static void timers(void) {
  handle(SIGALRM, count, 0);
  const pthread_t thread = start(be_interrupted);
  change(SIG_BLOCK, SIGALRM);
  sem_post(&go_on);
  pthread_join(thread, NULL);
  change(SIG_UNBLOCK, SIGALRM);
}

static void* sleep_for_ever(void* unused) {
  sleep(for_ever_ms / 1000);
  CHECK(own_hits != 0);
  message = 1;
  return unused;
}

/* The thread makes no call, so node 0 knows its mask from its start alone. */
static void only_taker_sleeps(void) {
  handle(SIGALRM, count, 0);
  const pthread_t thread = start(sleep_for_ever);
  change(SIG_BLOCK, SIGALRM);
  ring_in_ms(5, 5);
  pthread_join(thread, NULL);
  ring_in_ms(0, 0);
  handle(SIGALRM, SIG_IGN, 0);
  change(SIG_UNBLOCK, SIGALRM);
}

static char* notice;

static void post(union sigval semaphore) {
  notice = strdup("rung");
  sem_post(semaphore.sival_ptr);
}

static void read_notice(int number) {
  (void)number;
  CHECK(strcmp(notice, "rung") == 0);
}

static void use_timer(int number) {
  (void)number;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &go_on};
  event.sigev_notify_function = post;
  timer_t timer;
  const struct itimerspec soon = {.it_value.tv_nsec = 1000000};
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &soon, NULL) == 0 && sem_wait(&go_on) == 0);
  CHECK(timer_delete(timer) == 0);
}

static void timer_threads(void) {
  elsewhere(use_timer);
  read_notice(0);
  elsewhere(read_notice);
}

static _Thread_local sigjmp_buf recovery;

static void jump_back(int signal) { siglongjmp(recovery, signal); }

/* More often than the runtime's stacks could bear if each jump left a frame behind. */
static void jump_often(int number) {
  (void)number;
  static int* volatile nowhere;
  for (volatile int round = 0; round < 600; ++round) {
    if (sigsetjmp(recovery, 1) != 0) continue;
    round % 2 == 0 ? raise(SIGUSR1) : (*nowhere = 1);
    CHECK(0);
  }
  CHECK(!is_blocked(SIGUSR1));
}

static void jump_from_pause(int number) {
  (void)number;
  change(SIG_UNBLOCK, SIGALRM);
  int ends[2];
  CHECK(pipe(ends) == 0);
  for (volatile int round = 0; round < 4; ++round) {
    if (sigsetjmp(recovery, 1) != 0) continue;
    ring_in_ms(5, 0);
    char byte = 0;
    if (round == 3) CHECK(read(ends[0], &byte, 1) == 1); /* it would be restarted for ever */
    for (;;) round == 0 ? pause() : round == 1 ? usleep(1000) : atomic_fetch_add(&hits, 1);
  }
}

static void jumps(void) {
  handle(SIGUSR1, jump_back, 0);
  handle(SIGSEGV, jump_back, 0);
  handle(SIGALRM, jump_back, SA_RESTART);
  elsewhere(jump_often);
  change(SIG_BLOCK, SIGALRM);
  elsewhere(jump_from_pause);
  jump_from_pause(0);
  handle(SIGSEGV, SIG_DFL, 0);
}

static char* alternate;
enum { alternate_bytes = 1 << 16 };

static void check_stack(int signal) {
  const char here = 0;
  CHECK(&here > alternate && &here < alternate + alternate_bytes);
  count(signal);
}

static void raise_on_alternate_stack(int number) {
  (void)number;
  alternate = malloc(alternate_bytes);
  const stack_t stack = {.ss_sp = alternate, .ss_size = alternate_bytes};
  CHECK(sigaltstack(&stack, NULL) == 0 && raise(SIGUSR1) == 0 && own_hits == 1);
}

static void alternate_stack(void) {
  handle(SIGUSR1, check_stack, SA_ONSTACK);
  elsewhere(raise_on_alternate_stack);
}

/* Bit n of the result is set if thread n rounds upward. */
static int rounding_in_team(int size) {
  int upward = 0;
#pragma omp parallel num_threads(size) reduction(| : upward)
  {
    CHECK(rounds_upward() == is_blocked(SIGUSR2));
    upward |= rounds_upward() << omp_get_thread_num();
  }
  return upward;
}

static void change_teams(int number) {
  (void)number;
  fesetround(FE_UPWARD);
  change(SIG_BLOCK, SIGUSR2);
  CHECK(rounding_in_team(3) == 07);
  fesetround(FE_TONEAREST);
  change(SIG_UNBLOCK, SIGUSR2);
  CHECK(rounding_in_team(3) == 06);
  CHECK(rounding_in_team(4) == 06);
  CHECK(rounding_in_team(2) == 02);
  CHECK(rounding_in_team(4) == 02);
}

static void teams_inherit(void) {
  elsewhere(change_teams);
  change_teams(0);
}

static void single_while_main_is_busy(void) {
  atomic_int done = 0;
  int runs = 0;
#pragma omp parallel num_threads(4)
  {
    int copied = 0;
    while (omp_get_thread_num() != 3 && !done) usleep(100);
#pragma omp single copyprivate(copied)
    {
      copied = ++runs;
      done = 1;
    }
    CHECK(copied == 1);
  }
  CHECK(runs == 1);
}

static atomic_int queued;

static void count_queued(int signal) {
  (void)signal;
  ++queued;
}

/* Signals that arrive anywhere, in other signals' handlers too, damage no thread's frames. */
static void storm(void) {
  enum { rounds = 40, burst = 5, cells = 1 << 13 };
  static pthread_t team[threads];
  static int grid[cells];
  handle(SIGRTMIN, count_queued, SA_RESTART);
  handle(SIGALRM, count, SA_RESTART);
  ring_in_ms(2, 2);
#pragma omp parallel num_threads(threads)
  for (int round = 0; round < rounds; ++round) {
    const int own = omp_get_thread_num();
    team[own] = pthread_self();
    change((round + own) % 3 == 0 ? SIG_UNBLOCK : SIG_BLOCK, SIGALRM);
#pragma omp barrier
    for (int left = burst; left > 0; --left) pthread_kill(team[(own + 1) % threads], SIGRTMIN);
#pragma omp for schedule(dynamic, 1000)
    for (int at = 0; at < cells; ++at) ++grid[at];
  }
  ring_in_ms(0, 0);
  while (queued < rounds * burst * threads) usleep(1000);
  for (int at = 0; at < cells; ++at) CHECK(grid[at] == rounds);
  CHECK(queued == rounds * burst * threads);
}

/* The last case: the runtime writes its report on this thread. */
static void ends_with_traps(void) { feenableexcept(FE_ALL_EXCEPT); }

/* For a test that signals the job from outside. SIGUSR2 ends it. */
static void counts_outside_signals(void) {
  handle(SIGTERM, count, SA_RESTART);
  change(SIG_BLOCK, SIGUSR2);
  const sigset_t last = only(SIGUSR2);
#pragma omp parallel
#pragma omp master
  {
    puts("ready");
    fflush(stdout);
    while (hits == 0) usleep(1000);
    puts("saved");
    fflush(stdout);
    int got = 0;
    sigwait(&last, &got);
  }
  printf("%d\n", hits);
}

static void die_again(int number) {
  (void)!write(STDOUT_FILENO, "saved\n", 6);
  handle(number, SIG_DFL, 0);
  raise(number);
}

static void saves_and_dies(void) {
  handle(SIGTERM, die_again, 0);
  puts("ready");
  fflush(stdout);
  elsewhere((void (*)(int))(void (*)(void))pause);
}

int main(int argc, char** argv) {
  static const struct Case cases[] = {CASE(threads_inherit),
                                      CASE(runtime_computes_quietly),
                                      CASE(raises),
                                      CASE(broken_pipe),
                                      CASE(waits),
                                      CASE(kills_of_threads),
                                      CASE(timers),
                                      CASE(only_taker_sleeps),
                                      CASE(timer_threads),
                                      CASE(jumps),
                                      CASE(alternate_stack),
                                      CASE(teams_inherit),
                                      CASE(single_while_main_is_busy),
                                      CASE(storm),
                                      CASE(ends_with_traps),
                                      CASE(counts_outside_signals),
                                      CASE(saves_and_dies),
                                      {0}};
  return run_cases(argc, argv, cases);
}

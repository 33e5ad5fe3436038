// Timers in virtual time: `virtual_timers main|thread CASE...`. Every time here is projected.
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static double start;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void check(int holds, const char* text, int line) {
  if (holds) return;
  printf("line %d, after %f s: %s\n", line, now() - start, text);
  exit(1);
}

/// Nothing may come early. The slack is for the case's own computing.
static int is_at(double time, double seconds) {
  return time - start >= seconds - 1e-6 && time - start < seconds + 1;
}

static sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

static void mask(int how, int signal) {
  const sigset_t set = only(signal);
  pthread_sigmask(how, &set, NULL);
}

static uint64_t ticks_of(int file) {
  uint64_t ticks = 0;
  return read(file, &ticks, sizeof ticks) == sizeof ticks ? ticks : 0;
}

static int start_file(int flags, time_t first, time_t interval) {
  const int file = timerfd_create(CLOCK_MONOTONIC, flags);
  CHECK(timerfd_settime(file, 0, &(struct itimerspec){{interval, 0}, {first, 0}}, NULL) == 0);
  return file;
}

static volatile double rang_at;
static void note_ring(int signal) {
  (void)signal;
  rang_at = now();
}

static void catch_alarm(void) {
  rang_at = 0;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = note_ring}, NULL);
  mask(SIG_UNBLOCK, SIGALRM);
}

static void* sleep_for_ever(void* unused) {
  for (;;) sleep(1000);
  return unused;
}

/// From now on the job always has something ahead of it, so no wait runs out in real time.
static void company(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0);
}

static void sleeps(void) {
  struct tms used;
  const clock_t before = times(&used);
  CHECK(thrd_sleep(&(struct timespec){1000, 0}, NULL) == 0 && is_at(now(), 1000));
  CHECK((times(&used) - before + 1) / sysconf(_SC_CLK_TCK) == 1000);
}

static void file_wakes_reader(void) {
  const int file = start_file(0, 100, 200);
  for (int tick = 0; tick < 3; ++tick) CHECK(ticks_of(file) == 1 && is_at(now(), 100 + 200 * tick));
  CHECK(poll(&(struct pollfd){file, POLLIN, 0}, 1, -1) == 1 && is_at(now(), 700));
  close(file);
}

static void file_counts(void) {
  const int first = start_file(TFD_NONBLOCK, 100, 100);
  const int file = dup(first);
  close(first);
  CHECK(ticks_of(file) == 0 && errno == EAGAIN);
  sleep(550);
  CHECK(ticks_of(file) == 5);
  sleep(100);
  struct itimerspec left;
  CHECK(timerfd_settime(file, 0, &(struct itimerspec){0}, &left) == 0);
  CHECK(left.it_value.tv_sec == 49 && left.it_interval.tv_sec == 100);
  sleep(1000);
  CHECK(ticks_of(file) == 0 && timerfd_gettime(file, &left) == 0 && left.it_value.tv_sec == 0);
  close(file);
}

static void file_is_closed(void) {
  const int old = start_file(0, 100, 100);
  close(old);
  const int file = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK);
  CHECK(file == old);
  struct itimerspec then = {0};
  clock_gettime(CLOCK_REALTIME, &then.it_value);
  then.it_value.tv_sec += 500;
  CHECK(timerfd_settime(file, TFD_TIMER_ABSTIME, &then, NULL) == 0);
  sleep(490);
  CHECK(ticks_of(file) == 0);
  sleep(20);
  CHECK(ticks_of(file) == 1);
  close(file);
}

static void alarm_ends_pause(void) {
  catch_alarm();
  CHECK(alarm(500) == 0 && alarm(300) == 500);
  CHECK(pause() == -1 && is_at(rang_at, 300) && is_at(now(), 300) && alarm(0) == 0);
  mask(SIG_BLOCK, SIGALRM);
}

static void alarm_ends_sleep(void) {
  catch_alarm();
  alarm(300);
  struct timespec left;
  CHECK(nanosleep(&(struct timespec){1000, 500000000}, &left) == -1 && errno == EINTR);
  CHECK(is_at(rang_at, 300) && left.tv_sec == 700);
  mask(SIG_BLOCK, SIGALRM);
}

static void interval_timer(void) {
  const sigset_t set = only(SIGALRM);
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{100, 0}, {50, 0}}, NULL) == 0);
  for (int tick = 0; tick < 3; ++tick) {
    CHECK(sigwaitinfo(&set, NULL) == SIGALRM && is_at(now(), 50 + 100 * tick));
  }
  sleep(30);
  struct itimerval left;
  CHECK(getitimer(ITIMER_REAL, &left) == 0 && left.it_value.tv_sec == 69);
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
}

static void posix_signal(void) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN + 1};
  event.sigev_value.sival_int = 42;
  timer_t timer;
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &(struct itimerspec){{100, 0}, {100, 0}}, NULL) == 0);
  sleep(450);
  const sigset_t set = only(SIGRTMIN + 1);
  siginfo_t info;
  CHECK(sigwaitinfo(&set, &info) > 0 && info.si_code == SI_TIMER && info.si_value.sival_int == 42);
  CHECK(timer_getoverrun(timer) == 3);
  CHECK(sigwaitinfo(&set, &info) > 0 && is_at(now(), 500) && timer_getoverrun(timer) == 0);
  CHECK(timer_delete(timer) == 0);
  sleep(1000);
  CHECK(sigtimedwait(&set, &info, &(struct timespec){0}) == -1 && errno == EAGAIN);
}

static sem_t notified;
static void post(union sigval value) {
  note_ring(value.sival_int);
  sem_post(&notified);
}

static void posix_thread(void) {
  sem_init(&notified, 0, 0);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = post};
  timer_t timer;
  CHECK(timer_create(CLOCK_REALTIME, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {5, 0}}, NULL) == 0);
  CHECK(sem_wait(&notified) == 0 && is_at(rang_at, 5) && timer_delete(timer) == 0);
}

static void refusals(void) {
  const struct itimerspec bad = {.it_value = {0, 1000000000}};
  const int file = start_file(0, 0, 0);
  CHECK(timerfd_settime(file, 0, &bad, NULL) == -1 && errno == EINVAL);
  close(file);
  CHECK(timerfd_settime(file, 0, &(struct itimerspec){0}, NULL) == -1 && errno == EBADF);
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, -1}}, NULL) == -1);
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = 1000};
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == -1 && errno == EINVAL);
}

// These two are for a job in which nothing else is going on.

static void alone(void) {
  const int file = timerfd_create(CLOCK_MONOTONIC, 0);
  timerfd_settime(file, 0, &(struct itimerspec){{0, 50000000}, {0, 50000000}}, NULL);
  for (uint64_t ticks = 0; ticks < 4;) ticks += ticks_of(file);
  CHECK(is_at(now(), 0.2));
  close(file);
}

static void watchdog(void) {
  catch_alarm();
  alarm(1000);
  CHECK(poll(&(struct pollfd){.fd = -1}, 1, 100) == 0 && is_at(now(), 0.1));
  CHECK(rang_at == 0 && alarm(0) >= 999);
  mask(SIG_BLOCK, SIGALRM);
}

#define CASE(name) {#name, name}
static const struct {
  const char* name;
  void (*run)(void);
} cases[] = {CASE(company),          CASE(sleeps),         CASE(file_wakes_reader),
             CASE(file_counts),      CASE(file_is_closed), CASE(alarm_ends_pause),
             CASE(alarm_ends_sleep), CASE(interval_timer), CASE(posix_signal),
             CASE(posix_thread),     CASE(refusals),       CASE(alone),
             CASE(watchdog)};

static void* run_cases(void* names) {
  for (char** name = (char**)names; *name != NULL; ++name) {
    for (size_t at = 0; at < sizeof cases / sizeof cases[0]; ++at) {
      if (strcmp(*name, cases[at].name) != 0) continue;
      start = now();
      cases[at].run();
      printf("%s passed\n", *name);
    }
  }
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc > 2);
  mask(SIG_BLOCK, SIGALRM);
  mask(SIG_BLOCK, SIGRTMIN + 1);
  if (strcmp(argv[1], "main") == 0) return run_cases((void*)(argv + 2)) != NULL;
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run_cases, (void*)(argv + 2)) == 0);
  return pthread_join(thread, NULL);
}

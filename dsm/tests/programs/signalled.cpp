// Programs whose own signal handlers use shared memory.
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <csignal>

#include "cases.hpp"

namespace {

/// On one page, so that a handler often finds it invalid.
struct alignas(256) {
  std::array<volatile std::sig_atomic_t, 2> ticks;
  long counter;
  edgedsm::Atomic<long> sum;
} shared;
edgedsm::Lock lock;
edgedsm::Semaphore rung;
/// An action holds on every node, so no worker may change it while another counts on it.
edgedsm::Barrier all_done;

void ring(void (*handler)(int), long first_us, long every_us) {
  std::signal(SIGALRM, handler);
  const itimerval timer{{0, every_us}, {first_us / 1'000'000, first_us % 1'000'000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

void tick(int /*signal*/) { shared.ticks[edsm_node()] = shared.ticks[edsm_node()] + 1; }

void count() {
  const edgedsm::Guard guard(lock);
  ++shared.counter;
}

void globals() {
  edgedsm::run(2, [](int worker) {
    ring(tick, 200, 200);
    while (shared.ticks[worker] < 1000) count();
  });
  expect(std::signal(SIGALRM, SIG_IGN) == tick ? 1 : 0, 1, "whether the old handler is returned");
}

void atomics() {
  edgedsm::run(2, [](int worker) {
    ring(
        [](int signal) {
          shared.sum.fetch_add(1);
          tick(signal);
        },
        2000, 2000);
    while (shared.ticks[worker] < 100) shared.sum.fetch_add(0);
    all_done.wait(2);
    std::signal(SIGALRM, SIG_IGN);
  });
  expect(shared.sum.load(), shared.ticks[0] + shared.ticks[1], "the handlers' sum");
}

void blocked() {
  edgedsm::run(2, [](int worker) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    ring(tick, 200, 200);
    while (shared.ticks[worker] < 1000) {
      count();
      sigprocmask(SIG_BLOCK, &alarm, nullptr);
      const int before = shared.ticks[worker];
      usleep(20);
      expect(shared.ticks[worker], before, "the count of ticks while they are blocked");
      sigprocmask(SIG_UNBLOCK, &alarm, nullptr);
    }
  });
  std::signal(SIGALRM, SIG_IGN);
}

/// The first signal finds its thread in a wait, and the second in the program's own code.
void one_at_a_time() {
  static std::atomic<int> entered;
  static std::atomic<int> left;
  static std::atomic<int> overlaps;
  ring(
      [](int) {
        if (entered++ != left) ++overlaps;
        rung.post();
        usleep(100'000);
        ++left;
      },
      50'000, 0);
  rung.wait();
  std::raise(SIGALRM);
  expect(left, 2, "the count of handlers that have ended");
  expect(overlaps, 0, "the count of handlers that began inside another");
}

/// For longer than it takes to find a deadlock.
void ends_a_wait() {
  ring([](int) { rung.post(); }, 2'000'000, 0);
  rung.wait();
}

void raises_again() {
  ring(
      [](int signal) {
        std::signal(signal, SIG_DFL);
        std::raise(signal);
      },
      50'000, 0);
  rung.wait();
}

/// Workers get `main`'s rounding, mask and action, and nothing from the workers before them.
void inherited() {
  static thread_local volatile std::sig_atomic_t hit = 0;
  static const auto check = [](void*) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, nullptr, &mask);
    expect(sigismember(&mask, SIGUSR2), 1, "whether SIGUSR2 is blocked");
    expect(std::fegetround(), FE_UPWARD, "the rounding");
    hit = 0;
    std::raise(SIGUSR1);
    expect(hit, 1, "whether the handler has run");
    if (edsm_worker() != 0) std::fesetround(FE_DOWNWARD);
  };
  std::signal(SIGUSR1, [](int) { hit = 1; });
  sigset_t second;
  sigemptyset(&second);
  sigaddset(&second, SIGUSR2);
  sigprocmask(SIG_BLOCK, &second, nullptr);
  std::fesetround(FE_UPWARD);
  edsm_run(edsm_slots(), check, nullptr);
  edsm_join(edsm_start(check, nullptr));
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"globals", globals},
                   {"atomics", atomics},
                   {"inherited", inherited},
                   {"blocked", blocked},
                   {"one-at-a-time", one_at_a_time},
                   {"ends-a-wait", ends_a_wait},
                   {"raises-again", raises_again}});
}

// Programs whose time on a cluster is a matter of arithmetic. Most of them sleep where a real one
// would compute, so that a busy host changes nothing.
#include <poll.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <mutex>
#include <string_view>
#include <thread>

#include "edgedsm/edgedsm.hpp"

namespace {

using namespace std::chrono_literals;

void work(std::chrono::nanoseconds time) { std::this_thread::sleep_for(time); }

double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

/// Really computes, for this long by the kernel's own count, which virtual time leaves alone.
void burn(double seconds) {
  const auto used = [] {
    timespec now{};
    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
  };
  for (const double end = used() + seconds; used() < end;) {
    for (volatile int turn = 0; turn < 2000;) turn = turn + 1;
  }
}

}  // namespace

// These have external names, by which the critical path knows them.
edsm_barrier_t gate;
edsm_barrier_t pair_gate;
edsm_lock_t counter_lock;
edsm_lock_t other_lock;
long counter;

namespace {

void meet() { edsm_barrier(&gate, edsm_slots()); }

/// Runs `body` on every worker, as the timed part.
template <class Body>
void timed(Body body) {
  edgedsm::run(edsm_slots(), [body](int worker) {
    meet();
    if (worker == 0) edsm_roi_begin();
    meet();
    body(worker);
    meet();
    if (worker == 0) edsm_roi_end();
  });
}

void even() {
  timed([](int) { work(std::chrono::nanoseconds(1000s) / edsm_slots()); });
}

void amdahl() {
  timed([](int worker) {
    if (worker == edsm_slots() - 1) work(100s);
    meet();
    work(std::chrono::nanoseconds(900s) / edsm_slots());
  });
}

void computing() {
  timed([](int) { burn(0.1); });
}

void barriers() {
  timed([](int) {
    for (int round = 0; round < 100; ++round) meet();
  });
}

/// Each worker but the first fills 2 MB, and the first reads them all.
void gather() {
  constexpr std::size_t share = 2 << 20;
  const std::size_t bytes = share * edsm_slots();
  auto* data = static_cast<char*>(edsm_alloc(bytes, "harvest", EDSM_BLOCK));
  edgedsm::run(edsm_slots(), [=](int worker) { std::memset(data + worker * share, 1, share); });
  edsm_roi_begin();
  edsm_set_verified(std::count(data, data + bytes, 1) == static_cast<long>(bytes) ? 1 : 0);
  edsm_roi_end();
}

/// The same bytes, but all workers send theirs at once: their home is node 0.
void incast() {
  constexpr std::size_t share = 2 << 20;
  const std::size_t bytes = share * edsm_slots();
  auto* data = static_cast<char*>(edsm_alloc(bytes, "harvest", 0));
  timed([=](int worker) { std::memset(data + worker * share, 1, share); });
  edsm_set_verified(std::count(data, data + bytes, 1) == static_cast<long>(bytes) ? 1 : 0);
}

/// Each worker holds the lock for a second, and they ask for it in the reverse of their order.
void queue() {
  timed([](int worker) {
    work(10ms * (edsm_slots() - worker));
    edsm_lock(&counter_lock);
    std::printf("%d is number %ld\n", worker, counter++);
    work(1s);
    edsm_unlock(&counter_lock);
  });
}

/// Node 0 computes while node 1 misses on its pages, with pauses in which its service thread
/// sleeps.
void served() {
  constexpr std::size_t pages = 400;
  constexpr std::size_t page = 4096;
  auto* data = static_cast<volatile char*>(edsm_alloc(pages * page, "served", 0));
  for (std::size_t at = 0; at < pages; ++at) data[at * page] = 1;
  timed([=](int worker) {
    if (worker == 0) return burn(0.3);
    for (std::size_t at = 0; at < pages; ++at) {
      counter += data[at * at * at % pages * page];
      work(200us);
    }
  });
}

/// In each round worker 0 writes a page of another node's and protects it again, at a barrier with
/// the last worker. The other workers of its node compute meanwhile.
void protections() {
  auto* data = static_cast<volatile char*>(edsm_alloc(4096, "protected", 1));
  timed([=](int worker) {
    if (worker != 0 && worker != edsm_slots() - 1) return burn(edsm_node() == 0 ? 0.3 : 0);
    for (char round = 1; round <= 20; ++round) {
      if (worker == 0) *data = round;
      edsm_barrier(&pair_gate, 2);
    }
  });
}

/// Worker 0 reads a few pages in each 2 MiB of node 1's, and loses them in the timed part.
void copies() {
  constexpr std::size_t bytes = 32 << 20;
  constexpr std::size_t stride = 256 << 10;
  auto* data = static_cast<volatile char*>(edsm_alloc(bytes, "copied", 1));
  const auto write = [=](int worker) {
    for (std::size_t at = 0; worker == edsm_slots() - 1 && at < bytes; at += stride)
      data[at] = data[at] + 1;
  };
  edgedsm::run(edsm_slots(), write);
  for (std::size_t at = 0; at < bytes; at += stride) static_cast<void>(+data[at]);
  timed(write);
}

/// Node 0 fetches `pages` pages of node 1's, and then reads every `stride`th.
template <std::size_t pages, std::size_t stride>
void guesses() {
  constexpr std::size_t page = 4096;
  auto* data = static_cast<char*>(edsm_alloc(pages * page, "guessed", 1));
  edgedsm::run(edsm_slots(), [=](int) {
    if (edsm_node() == 1) std::memset(data, 1, pages * page);
  });
  edsm_roi_begin();
  edsm_prefetch(data, pages * page);
  std::size_t sum = 0;
  for (std::size_t at = 0; at < pages; at += stride) sum += data[at * page];
  edsm_roi_end();
  edsm_set_verified(sum == pages / stride ? 1 : 0);
}

void clocks() {
  edsm_roi_begin();
  const double monotonic = seconds_on(CLOCK_MONOTONIC);
  const double calendar = seconds_on(CLOCK_REALTIME);
  const double cpu = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  const std::time_t whole = std::time(nullptr);
  std::array<timeval, 2> day{};
  gettimeofday(day.data(), nullptr);
  sleep(1000);
  usleep(500'000);
  poll(nullptr, 0, 500);
  work(99s);
  gettimeofday(&day[1], nullptr);
  std::printf("%f %f %ld %ld %f\n", seconds_on(CLOCK_MONOTONIC) - monotonic,
              seconds_on(CLOCK_REALTIME) - calendar, std::time(nullptr) - whole,
              day[1].tv_sec - day[0].tv_sec, seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu);
  edsm_roi_end();
}

/// Threads of the program's own, in waits with a wrapper and in one without.
void threads() {
  edsm_roi_begin();
  std::mutex mutex;
  std::condition_variable changed;
  bool ready = false;
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return;
  std::thread helper([&] {
    work(100s);
    {
      const std::scoped_lock lock(mutex);
      ready = true;
      changed.notify_one();
      work(20s);
    }
    work(3s);
    if (write(ends[1], "x", 1) == 1) work(400s);
  });
  {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return ready; });
  }
  char letter = 0;
  edsm_set_verified(read(ends[0], &letter, 1) == 1 ? 1 : 0);
  helper.join();
  edsm_roi_end();
}

void deadlock() {
  edgedsm::run(2, [](int worker) {
    edsm_lock(worker == 0 ? &counter_lock : &other_lock);
    edsm_barrier(&gate, 2);
    edsm_lock(worker == 0 ? &other_lock : &counter_lock);
  });
}

void spin() {
  edgedsm::run(2, [](int worker) {
    if (worker == 1) burn(100);
  });
}

void flag() {
  edgedsm::run(2, [](int worker) {
    volatile long& seen = counter;
    if (worker == 0) {
      work(5ms);
      seen = 1;
    }
    while (seen == 0) {
    }
  });
}

void crash() {
  edgedsm::run(edsm_slots(), [](int worker) {
    if (worker == 1) std::abort();
    meet();
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::initializer_list<std::pair<std::string_view, void (*)()>> cases{
      {"even", even},
      {"amdahl", amdahl},
      {"computing", computing},
      {"barriers", barriers},
      {"gather", gather},
      {"incast", incast},
      {"queue", queue},
      {"served", served},
      {"clocks", clocks},
      {"threads", threads},
      {"deadlock", deadlock},
      {"spin", spin},
      {"flag", flag},
      {"crash", crash},
      {"protections", protections},
      {"copies", copies},
      {"few-guesses", guesses<16, 4>},
      {"many-guesses", guesses<8192, 4>},
      {"good-guesses", guesses<8192, 1>}};
  for (const auto& [name, run] : cases) {
    if (argc != 2 || name != argv[1]) continue;
    run();
    return 0;
  }
  return 2;
}

// Workers: an OpenMP team for `edsm_run`, and a thread of its own for each `edsm_start`.
#include <fmt/core.h>
#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>

#include "detector.hpp"
#include "edgedsm/edgedsm.h"
#include "native.hpp"

namespace edgedsm::native {
namespace {

struct Started {
  enum { unused, running, being_joined } state;
  pthread_t thread;
  void (*body)(void*);
  void* argument;
};

struct Roster {
  std::mutex mutex;
  /// Workers 0 to `team_size` - 1 belong to `edsm_run`; 0 when there is no such call.
  int team_size;
  int started_count;
  std::array<Started, max_workers> started;
  std::atomic<bool> crowded;

  int team_workers() const { return std::max(team_size, 1); }
  void recount() { crowded = team_workers() + started_count > omp_get_num_procs(); }
};

constinit Roster roster{};
constinit thread_local int this_worker = 0;

void* run_started(void* entry) {
  const auto* started = static_cast<const Started*>(entry);
  this_worker = static_cast<int>(started - roster.started.data());
  detector::name_thread(this_worker);
  started->body(started->argument);
  return nullptr;
}

}  // namespace

bool spinning_pays() { return !roster.crowded.load(std::memory_order_relaxed); }

}  // namespace edgedsm::native

using namespace edgedsm::native;

int edsm_worker() { return this_worker; }

void edsm_run(int workers, void (*body)(void*), void* argument) {
  if (workers < 1 || workers > max_workers) {
    fail(fmt::format("edsm_run takes 1 to {} workers, not {}", max_workers, workers));
  }
  {
    const std::scoped_lock guard(roster.mutex);
    if (roster.team_size != 0 || roster.started_count != 0) {
      fail("only main may call edsm_run, and only while no other worker runs");
    }
    roster.team_size = workers;
    roster.recount();
  }
  omp_set_dynamic(0);
#pragma omp parallel num_threads(workers)
  {
    if (omp_get_num_threads() == workers) {
      this_worker = omp_get_thread_num();
      body(argument);
    } else if (omp_get_thread_num() == 0) {
      fail(fmt::format("OpenMP gave {} threads for {} workers: is OMP_THREAD_LIMIT set?",
                       omp_get_num_threads(), workers));
    }
  }
  const std::scoped_lock guard(roster.mutex);
  roster.team_size = 0;
  roster.recount();
}

int edsm_start(void (*body)(void*), void* argument) {
  const std::scoped_lock guard(roster.mutex);
  int worker = roster.team_workers();
  while (worker < max_workers && roster.started[worker].state != Started::unused) ++worker;
  if (worker == max_workers) fail(fmt::format("edsm_start: {} workers is the limit", max_workers));
  Started& started = roster.started[worker];
  started = {Started::running, {}, body, argument};
  ++roster.started_count;
  roster.recount();
  if (const int error = pthread_create(&started.thread, nullptr, run_started, &started)) {
    fail(fmt::format("cannot start worker {}: {}", worker, std::strerror(error)));
  }
  return worker;
}

void edsm_join(int worker) {
  std::unique_lock guard(roster.mutex);
  if (worker < 1 || worker >= max_workers || worker == this_worker ||
      roster.started[worker].state != Started::running) {
    fail(fmt::format("edsm_join: {} is not another worker that edsm_start started", worker));
  }
  Started& started = roster.started[worker];
  started.state = Started::being_joined;
  guard.unlock();
  pthread_join(started.thread, nullptr);
  guard.lock();
  started.state = Started::unused;
  --roster.started_count;
  roster.recount();
}

// A job in one process: its slots, its timed part and its report.
#include <dlfcn.h>
#include <fmt/core.h>
#include <omp.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "detector.hpp"
#include "edgedsm/edgedsm.h"
#include "multiedge/job.hpp"
#include "native.hpp"

namespace edgedsm::native {
namespace {

using Clock = std::chrono::steady_clock;

struct Outcome {
  /// Empty once the program has marked a timed part of its own.
  std::optional<Clock::time_point> run_began;
  std::optional<Clock::time_point> roi_began;
  double roi_seconds = 0;
  std::optional<bool> verified;
};

constinit Outcome outcome;
/// Never destroyed: a worker may fail while `main` exits.
constinit multiedge::Job* job = nullptr;

double seconds_since(Clock::time_point then) {
  return std::chrono::duration<double>(Clock::now() - then).count();
}

int threads_a_node() {
  const char* variable = std::getenv("EDGEDSM_THREADS");
  if (variable == nullptr || *variable == 0) return 1;
  const std::string_view text = variable;
  int slots = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), slots).ptr;
  if (*end != 0 || slots < 1 || slots > max_workers) {
    fail(fmt::format("EDGEDSM_THREADS must be a whole number from 1 to {}, not '{}'", max_workers,
                     text));
  }
  return slots;
}

void report() {
  if (outcome.run_began) outcome.roi_seconds = seconds_since(*outcome.run_began);
  std::fflush(nullptr);
  detector::sum_up();
  const char* verified = !outcome.verified ? "null" : *outcome.verified ? "true" : "false";
  job->report(
      fmt::format(R"({{"roi_seconds": {:.9f}, "verified": {}}})", outcome.roi_seconds, verified));
}

/// Runs before the program's static constructors, so the report follows their destructors.
[[gnu::constructor(101)]] void join_job() {
  // Before joining, which would take a seat in virtual time.
  if (detector::present && std::getenv("EDGEDSM_BOARD_FD") != nullptr) {
    std::fputs("edgedsm: a --races program has no network, so --virtual-time does not apply\n",
               stderr);
    _exit(1);
  }
  job = multiedge::Job::join().release();
  if (job->nodes() != 1 && !detector::present) {
    fail("a native program runs on one node only: start it with `edgedsm run --native`");
  }
  // Under the race detector, node 0's threads stand for every node's workers.
  if (job->self() != multiedge::NodeId{0}) {
    job->report("{}");
    _exit(0);
  }
  // `edgedsm cc --distribute` defines this symbol: a team then fills the job's slots.
  if (dlsym(RTLD_DEFAULT, "edgedsm_distributed") != nullptr &&
      std::getenv("OMP_NUM_THREADS") == nullptr) {
    omp_set_num_threads(edsm_slots());
  }
  outcome.run_began = Clock::now();
  std::atexit(report);
}

}  // namespace

void fail(std::string_view cause) {
  std::fflush(nullptr);
  job->fail(cause);
  std::abort();
}

}  // namespace edgedsm::native

using namespace edgedsm::native;

int edsm_nodes() { return static_cast<int>(job->nodes()); }
int edsm_node() { return edsm_node_of(edsm_worker()); }
int edsm_node_of(int worker) {
  return edsm_nodes() == 1 ? 0 : worker / threads_a_node() % edsm_nodes();
}
int edsm_slots() { return edsm_nodes() * threads_a_node(); }

void edsm_roi_begin() {
  outcome.run_began.reset();
  outcome.roi_began = Clock::now();
}

void edsm_roi_end() {
  if (!outcome.roi_began) fail("edsm_roi_end without edsm_roi_begin");
  outcome.roi_seconds += seconds_since(*outcome.roi_began);
  outcome.roi_began.reset();
}

void edsm_set_verified(int passed) { outcome.verified = passed != 0; }

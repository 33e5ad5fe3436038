// A job of one node: its slots, its timed part and its report.
#include <fmt/core.h>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "edgedsm/edgedsm.h"
#include "multiedge/job.hpp"
#include "native.hpp"

namespace edgedsm::native {
namespace {

using Clock = std::chrono::steady_clock;

struct Outcome {
  std::optional<Clock::time_point> roi_began;
  double roi_seconds = 0;
  std::optional<bool> verified;
};

constinit Outcome outcome;
/// Never destroyed: a worker may fail while `main` exits.
constinit multiedge::Job* job = nullptr;

void report() {
  std::fflush(nullptr);
  const char* verified = !outcome.verified ? "null" : *outcome.verified ? "true" : "false";
  job->report(
      fmt::format(R"({{"roi_seconds": {:.9f}, "verified": {}}})", outcome.roi_seconds, verified));
}

/// Runs before the program's static constructors, so the report follows their destructors.
[[gnu::constructor(101)]] void join_job() {
  job = multiedge::Job::join().release();
  if (job->nodes() != 1) fail("a native program runs on one node only");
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

int edsm_nodes() { return 1; }
int edsm_node() { return 0; }
int edsm_node_of(int /*worker*/) { return 0; }

int edsm_slots() {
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

void edsm_roi_begin() { outcome.roi_began = Clock::now(); }

void edsm_roi_end() {
  if (!outcome.roi_began) fail("edsm_roi_end without edsm_roi_begin");
  outcome.roi_seconds += std::chrono::duration<double>(Clock::now() - *outcome.roi_began).count();
  outcome.roi_began.reset();
}

void edsm_set_verified(int passed) { outcome.verified = passed != 0; }

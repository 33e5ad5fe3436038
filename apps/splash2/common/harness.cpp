#include "harness.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <bit>
#include <chrono>
#include <cstdio>
#include <exception>

namespace splash {

void require_power_of_two_workers(int workers, std::int64_t most) {
  if (std::has_single_bit(static_cast<unsigned>(workers)) && workers <= most) return;
  std::string counts = "1";
  for (int count = 2; count <= most && count <= max_workers; count *= 2) {
    counts += fmt::format(", {}", count);
  }
  throw InputError(fmt::format("cannot share this problem among {} workers; these counts work: {}",
                               workers, counts));
}

void require_memory(double bytes) {
  const double available = static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                           static_cast<double>(sysconf(_SC_PAGESIZE)) * edsm_nodes();
  if (bytes <= available) return;
  constexpr double gibibyte = 1 << 30;
  throw InputError(
      fmt::format("this problem needs {:.1f} GiB of memory, and the job has {:.1f} GiB",
                  bytes / gibibyte, available / gibibyte));
}

std::int64_t clock_us() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

Team::Team(int workers) : workers_(workers), start_us_(clock_us()) {}

void Team::begin_timed_part(int worker) {
  barrier();
  if (worker == 0) {
    timed_begin_us_ = clock_us();
    edsm_roi_begin();
  }
  // Nobody may start before the clock does.
  barrier();
}

void Team::end_timed_part(int worker) {
  barrier();
  if (worker == 0) {
    const std::int64_t now_us = clock_us();
    edsm_roi_end();
    timed_end_us_ = now_us;
  }
}

void Team::print_timing_information() const {
  const auto row = [](std::string_view label, std::int64_t us) {
    fmt::print("{:<34}: {:16}\n", label, us);
  };
  fmt::print("\n                 TIMING INFORMATION\n");
  row("Start time", start_us_);
  row("Initialization finish time", timed_begin_us_);
  row("Overall finish time", timed_end_us_);
  row("Total time with initialization", timed_end_us_ - start_us_);
  row("Total time without initialization", timed_end_us_ - timed_begin_us_);
}

int verdict(bool passed, std::string_view detail) {
  if (!detail.empty()) fmt::print("{}{}", detail, detail.ends_with('\n') ? "" : "\n");
  fmt::print("{}\n", passed ? "VERIFIED" : "VERIFICATION FAILED");
  edsm_set_verified(passed ? 1 : 0);
  return passed ? 0 : 1;
}

int run_main(int argc, char** argv, int (*program)(int argc, char** argv)) {
  const auto complain = [path = std::string_view(argv[0])](std::string_view cause, int status) {
    std::fflush(stdout);
    fmt::print(stderr, "{}: {}\n", path.substr(path.rfind('/') + 1), cause);
    return status;
  };
  try {
    const int status = program(argc, argv);
    return std::fflush(stdout) == 0 ? status : complain("cannot write to standard output", 1);
  } catch (const InputError& error) {
    return complain(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", 1);
  } catch (const std::exception& error) {
    return complain(error.what(), 1);
  }
}

}  // namespace splash

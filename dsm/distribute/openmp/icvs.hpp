// The specification's internal control variables, and the OMP_* variables that they start from.
#pragma once

#include <array>
#include <cstdint>

namespace edgedsm::openmp {

/// The values are those of `omp_sched_t`. GCC passes zero for `runtime`.
enum class Schedule : std::uint8_t { runtime, fixed, dynamic, guided, automatic };
inline constexpr std::uint32_t monotonic_bit = 0x80000000;
/// Levels after the first active one are accepted, and their teams have one thread.
inline constexpr int most_active_levels = 255;

/// Those that each task has a copy of.
struct Icvs {
  std::uintptr_t allocator;
  int threads;
  int thread_limit;
  int chunk;
  int device;
  Schedule schedule;
  bool monotonic;
  bool dynamic;
  std::uint8_t max_active_levels;
};

/// A value for each level of nesting.
struct PerLevel {
  std::array<int, 16> values;
  int count;
};

struct Environment {
  Icvs icvs;
  PerLevel threads;
  PerLevel binding;
  /// Zero if it is not set.
  std::size_t stack_bytes;
  int max_task_priority;
  int teams;
  int teams_thread_limit;
  bool cancellation;
  bool must_offload;
  bool is_displayed;
};

/// Read at the first call. A value that makes no sense ends the job.
const Environment& environment();
/// As OMP_DISPLAY_ENV asks.
void display(const Environment& settings);

}  // namespace edgedsm::openmp

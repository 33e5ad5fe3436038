// What every program shares: common options, the timed part, and the verdict.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "edgedsm/edgedsm.hpp"
#include "input_error.hpp"

namespace splash {

inline constexpr std::size_t page_bytes = 4096;
inline constexpr int max_workers = 1024;

/// `--size`; `original` when it is not given, and the original's defaults and input apply.
enum class Size { original, test, bench, paper };

/// A program's command line. Declare the flags, then call `parse`. A flag is written as the
/// original spells it (`-m`, `-bf`), and its value may be attached or follow a space.
class Options {
 public:
  /// Takes out `--size` at once, so that it can choose the defaults which flags then override.
  Options(int argc, char** argv, std::string_view summary);
  ~Options();
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;

  Size size() const;
  /// The one of these values that `--size` selects.
  template <class T>
  T by_size(T original, T test, T bench, T paper) const {
    const T values[] = {original, test, bench, paper};
    return values[static_cast<int>(size())];
  }
  void integer(std::string_view flag, std::int64_t& value, std::int64_t least, std::int64_t most,
               std::string_view help);
  void real(std::string_view flag, double& value, double least, double most, std::string_view help);
  void text(std::string_view flag, std::string& value, std::string_view help);
  void toggle(std::string_view flag, bool& value, std::string_view help);
  /// Returns the arguments that are not flags; `usage` names them. Answers `-h` and exits.
  std::vector<std::string> parse(std::size_t most_arguments = 0, std::string_view usage = {});

  /// `-p`, else `from_input` where the program's input names a count, else all of the job's slots.
  int workers(int from_input = 0) const;
  /// Whether `--verify` was given, or `--corrupt`, which implies it.
  bool verify() const;
  /// With `--corrupt N`, makes one page's worth of `result` stale: the N-th (modulo their number)
  /// of those that differ from `earlier`, which is what the bytes held before (zeros if empty).
  /// Call it just before the check, to show that the check catches a stale page.
  void corrupt_if_asked(std::span<std::byte> result, std::span<const std::byte> earlier = {}) const;
  bool corrupt() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Refuses a count of workers that is not a power of two up to `most`, and lists those that are.
void require_power_of_two_workers(int workers, std::int64_t most);

/// Refuses a problem whose data, of `bytes` bytes, exceeds the memory of the job's nodes.
void require_memory(double bytes);

/// Microseconds since the epoch, as the originals' CLOCK gives.
std::int64_t clock_us();

/// The workers and their timed part. It lives in shared memory, inside the program's state.
class Team {
 public:
  /// Notes the start time.
  explicit Team(int workers);
  int size() const { return workers_; }
  void barrier() { barrier_.wait(workers_); }
  /// Every worker calls these; each includes a barrier.
  void begin_timed_part(int worker);
  void end_timed_part(int worker);

  std::int64_t start_us() const { return start_us_; }
  std::int64_t timed_begin_us() const { return timed_begin_us_; }
  std::int64_t timed_end_us() const { return timed_end_us_; }
  /// The `TIMING INFORMATION` block of the kernels, Ocean and FMM.
  void print_timing_information() const;

 private:
  int workers_;
  edgedsm::Barrier barrier_;
  std::int64_t start_us_;
  std::int64_t timed_begin_us_ = 0;
  std::int64_t timed_end_us_ = 0;
};

/// Prints `detail` and then `VERIFIED` or `VERIFICATION FAILED`, records the outcome for the
/// statistics, and returns the exit status.
int verdict(bool passed, std::string_view detail);

/// Runs a program's `main`, turning an exception into a message on stderr and a status.
int run_main(int argc, char** argv, int (*program)(int argc, char** argv));

}  // namespace splash

// FFT's options and output.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "fft.hpp"
#include "partition.hpp"

namespace splash::fft {
namespace {

struct Parameters {
  std::int64_t log2_points = 0;
  std::int64_t cache_lines = 65536;
  std::int64_t log2_line_bytes = 4;
  bool every_worker = false;
  bool self_test = false;
  bool dump = false;
};

Parameters read_parameters(Options& options) {
  Parameters given{.log2_points = options.by_size(10, 16, 24, 22)};
  options.integer("-m", given.log2_points, 2, 30, "log2 of the number of points; even");
  options.integer("-n", given.cache_lines, 1, 1 << 30, "lines in the cache");
  options.integer("-l", given.log2_line_bytes, 0, 12, "log2 of the bytes in a cache line");
  options.toggle("-s", given.every_worker, "print every worker's times");
  options.toggle("-t", given.self_test, "transform back, and compare checksums");
  options.toggle("-o", given.dump, "print the data");
  options.parse();
  if (given.log2_points % 2 != 0) {
    throw InputError(fmt::format("-m must be even, not {}", given.log2_points));
  }
  return given;
}

Problem* make_problem(const Parameters& given, int workers, bool verify) {
  const std::int64_t side = std::int64_t{1} << given.log2_points / 2;
  require_power_of_two_workers(workers, side);
  constexpr std::int64_t point_bytes = sizeof(Complex);
  const std::int64_t line_bytes = std::int64_t{1} << given.log2_line_bytes;
  const std::int64_t band_rows = side / workers;
  const std::int64_t row_stride = side + std::max<std::int64_t>(line_bytes / point_bytes, 1);
  const std::int64_t band_stride = fill_pages<Complex>(band_rows * row_stride);
  require_memory((verify ? 4.0 : 3.0) * workers * band_stride * point_bytes);

  // A tile and its image fit in the cache together.
  std::int64_t tile = band_rows;
  while (tile > 1 && 2 * tile * tile * point_bytes > given.cache_lines * line_bytes) tile /= 2;

  const auto matrix = [&](const char* name) {
    auto* data = edgedsm::allocate<Complex>(workers * band_stride, name);
    return Matrix{data, side, band_rows, row_stride, band_stride};
  };
  return edgedsm::make_shared_object<Problem>(
      Problem{Team(workers), matrix("signal"), matrix("spectrum"), matrix("twiddles"), tile,
              std::span(edgedsm::allocate<PhaseTimes>(workers, "times"), workers)});
}

void print_heading(const Parameters& given, int workers) {
  fmt::print("\nFFT with Blocking Transpose\n");
  fmt::print("   {} Complex Doubles\n", std::int64_t{1} << given.log2_points);
  fmt::print("   {} Processors\n", workers);
  fmt::print("   {} Cache lines\n", given.cache_lines);
  fmt::print("   {} Byte line size\n", 1 << given.log2_line_bytes);
  fmt::print("   {} Bytes per page\n", page_bytes);
}

/// `next` yields the points in order.
template <class Source>
void print_points(std::string_view title, std::int64_t count, Source next) {
  fmt::print("\n{}\n", title);
  for (std::int64_t index = 0; index < count; ++index) {
    const Complex point = next(index);
    fmt::print(" {:4.2f} {:4.2f}{}", point.real, point.imaginary,
               index + 1 == count ? "\n"
               : index % 8 == 7   ? ",\n"
                                  : ",");
  }
}

void print_times(const Problem& problem, bool every_worker) {
  print_process_statistics({"Transpose"}, problem.times, every_worker);
  problem.team.print_timing_information();
  const std::int64_t transpose_us = problem.times[0].phase[transposing];
  const std::int64_t timed_us = problem.team.timed_end_us() - problem.team.timed_begin_us();
  fmt::print("{:<34}: {:16}\n", "Overall transpose time", transpose_us);
  fmt::print("{:<34}: {:16.5f}\n\n", "Overall transpose fraction",
             static_cast<double>(transpose_us) / std::max<std::int64_t>(timed_us, 1));
}

/// The spectrum's pages hold the transposed input at one stage: that is what a stale one shows.
void corrupt_spectrum(const Options& options, const Matrix& spectrum) {
  std::vector<Complex> storage(spectrum.storage().begin(), spectrum.storage().end());
  Matrix earlier = spectrum;
  earlier.data = storage.data();
  Signal input;
  for (std::int64_t index = 0; index < earlier.points(); ++index) {
    earlier.row(index % earlier.side)[index / earlier.side] = input.next();
  }
  options.corrupt_if_asked(std::as_writable_bytes(spectrum.storage()),
                           std::as_bytes(earlier.storage()));
}

bool self_test(Problem* problem) {
  edgedsm::run(problem->team.size(), [problem](int worker) { restore_signal(*problem, worker); });
  double before = 0;
  double after = 0;
  Signal input;
  for (std::int64_t index = 0; index < problem->signal.points(); ++index) {
    const Complex original = input.next();
    const Complex restored = problem->signal.point(index);
    before += original.real + original.imaginary;
    after += restored.real + restored.imaginary;
  }
  const bool passed = std::abs(before - after) < 0.001;
  fmt::print("              INVERSE FFT TEST RESULTS\n");
  fmt::print("Checksum difference is {:.3f} ({:.3f}, {:.3f})\n", before - after, before, after);
  fmt::print("TEST {}\n", passed ? "PASSED" : "FAILED");
  return passed;
}

int program(int argc, char** argv) {
  Options options(argc, argv, "A one-dimensional complex FFT, by the six-step method.");
  const Parameters given = read_parameters(options);
  Problem* problem = make_problem(given, options.workers(), options.verify());
  const Matrix spectrum = problem->spectrum;
  print_heading(given, options.workers());

  edgedsm::run(options.workers(), [problem](int worker) { transform_signal(*problem, worker); });

  if (given.dump) {
    print_points("Original data values:", spectrum.points(),
                 [input = Signal()](std::int64_t) mutable { return input.next(); });
    print_points("Data values after FFT:", spectrum.points(),
                 [&](std::int64_t index) { return spectrum.point(index); });
  }
  print_times(*problem, given.every_worker);
  if (options.corrupt()) corrupt_spectrum(options, spectrum);
  // The self-test overwrites the spectrum, so the check comes first.
  const WorstError error = options.verify() ? spectrum_error(spectrum) : WorstError();
  const bool restored = !given.self_test || self_test(problem);
  if (!options.verify()) return restored ? 0 : 1;
  constexpr double limit = 1e-10;
  return verdict(
      restored && error.within(limit),
      fmt::format("Largest relative error of a bin: {:.2e} (limit {:.0e})", error.value(), limit));
}

}  // namespace
}  // namespace splash::fft

int main(int argc, char** argv) { return splash::run_main(argc, argv, splash::fft::program); }

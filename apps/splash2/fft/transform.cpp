// The parallel transform. A worker writes only its own rows; it reads others' in the transposes.
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "fft.hpp"
#include "partition.hpp"
#include "vectorised.hpp"

namespace splash::fft {
namespace {

/// exp(-2 pi i * power / order)
Complex root_of_unity(std::int64_t power, std::int64_t order) {
  const double angle = -2 * std::numbers::pi * power / order;
  return {std::cos(angle), std::sin(angle)};
}

SPLASH_VECTORISED void butterflies(Complex* row, std::int64_t length, const Complex* roots) {
  for (std::int64_t pair = 0; pair < length; pair += 2) {
    const Complex even = row[pair];
    const Complex odd = row[pair + 1];
    row[pair] = even + odd;
    row[pair + 1] = even - odd;
  }
  for (std::int64_t half = 2; half < length; half *= 2) {
    for (Complex* group = row; group != row + length; group += 2 * half) {
      SPLASH_INDEPENDENT_PASSES
      for (std::int64_t index = 0; index < half; ++index) {
        const Complex even = group[index];
        const Complex odd = group[half + index] * roots[half + index];
        group[index] = even + odd;
        group[half + index] = even - odd;
      }
    }
  }
}

/// A radix-2 FFT of one row, in place. Each worker has its own, with private tables.
class RowTransform {
 public:
  explicit RowTransform(std::int64_t length) : roots_(length), reversed_(length) {
    for (std::int64_t half = 1; half < length; half *= 2) {
      for (std::int64_t index = 0; index < half; ++index) {
        roots_[half + index] = root_of_unity(index, 2 * half);
        reversed_[half + index] = reversed_[index] + length / (2 * half);
      }
    }
  }

  void operator()(Complex* row) const {
    const std::int64_t length = std::ssize(roots_);
    for (std::int64_t index = 0; index < length; ++index) {
      if (index < reversed_[index]) std::swap(row[index], row[reversed_[index]]);
    }
    butterflies(row, length, roots_.data());
  }

 private:
  /// The stage that joins transforms of length `half` finds its roots from `roots_[half]` on.
  std::vector<Complex> roots_;
  /// Each index with its bits reversed.
  std::vector<std::int64_t> reversed_;
};

SPLASH_VECTORISED void multiply(Complex* row, const Complex* factors, std::int64_t length) {
  for (std::int64_t index = 0; index < length; ++index) row[index] = row[index] * factors[index];
}

class Worker {
 public:
  Worker(Problem& problem, int id)
      : problem_(problem),
        id_(id),
        workers_(problem.team.size()),
        side_(problem.signal.side),
        rows_(slice(side_, id, workers_)),
        transform_row_(side_) {}

  /// Also touches the worker's band of all three matrices, which makes its node their home.
  void make_input() const {
    Signal input(rows_.begin * side_);
    for (std::int64_t row = rows_.begin; row < rows_.end; ++row) {
      Complex* signal = problem_.signal.row(row);
      Complex* spectrum = problem_.spectrum.row(row);
      Complex* twiddles = problem_.twiddles.row(row);
      for (std::int64_t column = 0; column < side_; ++column) {
        signal[column] = input.next();
        spectrum[column] = {};
        twiddles[column] = root_of_unity(row * column, side_ * side_);
      }
    }
  }

  /// Leaves the transform of `from` in `to`, and uses both as scratch. The caller adds the barriers
  /// before and after.
  PhaseTimes six_steps(Matrix from, Matrix to) const {
    Stopwatch watch;
    const auto timed_transpose = [&](const Matrix& source, const Matrix& target) {
      watch.lap();
      transpose(source, target);
      watch.lap(transposing);
    };
    timed_transpose(from, to);
    for (std::int64_t row = rows_.begin; row < rows_.end; ++row) {
      transform_row_(to.row(row));
      multiply(to.row(row), problem_.twiddles.row(row), side_);
    }
    problem_.team.barrier();
    timed_transpose(to, from);
    for (std::int64_t row = rows_.begin; row < rows_.end; ++row) transform_row_(from.row(row));
    problem_.team.barrier();
    timed_transpose(from, to);
    return watch.times();
  }

  void conjugate(const Matrix& matrix, double scale) const {
    for (std::int64_t row = rows_.begin; row < rows_.end; ++row) {
      for (Complex& value : std::span(matrix.row(row), side_)) {
        value = {scale * value.real, -scale * value.imaginary};
      }
    }
  }

 private:
  /// Reads from the next worker first and from itself last, so that no node serves all at once.
  void transpose(const Matrix& source, const Matrix& target) const {
    const std::int64_t tile = problem_.tile;
    for (int step = 1; step <= workers_; ++step) {
      const Range theirs = slice(side_, (id_ + step) % workers_, workers_);
      for (std::int64_t their_row = theirs.begin; their_row < theirs.end; their_row += tile) {
        for (std::int64_t own_row = rows_.begin; own_row < rows_.end; own_row += tile) {
          transpose_tile(source.row(their_row) + own_row, target.row(own_row) + their_row, tile,
                         source.row_stride);
        }
      }
    }
  }

  static void transpose_tile(const Complex* source, Complex* target, std::int64_t tile,
                             std::int64_t stride) {
    for (std::int64_t row = 0; row < tile; ++row) {
      for (std::int64_t column = 0; column < tile; ++column) {
        target[row * stride + column] = source[column * stride + row];
      }
    }
  }

  Problem& problem_;
  int id_;
  int workers_;
  std::int64_t side_;
  Range rows_;
  RowTransform transform_row_;
};

}  // namespace

void transform_signal(Problem& problem, int worker) {
  const Worker self(problem, worker);
  self.make_input();
  problem.team.begin_timed_part(worker);
  const PhaseTimes times = self.six_steps(problem.signal, problem.spectrum);
  problem.team.end_timed_part(worker);
  problem.times[worker] = times;
}

// The inverse transform is the conjugate of the transform of the conjugate, divided by N.
void restore_signal(Problem& problem, int worker) {
  const Worker self(problem, worker);
  self.conjugate(problem.spectrum, 1);
  problem.team.barrier();
  self.six_steps(problem.spectrum, problem.signal);
  self.conjugate(problem.signal, 1.0 / problem.signal.points());
}

}  // namespace splash::fft

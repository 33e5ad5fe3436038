// The six-step FFT: N points as a square matrix, transformed by rows between three transposes.
#pragma once

#include <cstdint>
#include <span>

#include "check.hpp"
#include "harness.hpp"
#include "process_statistics.hpp"
#include "random.hpp"

namespace splash::fft {

/// `std::complex` checks each product for infinities, which keeps loops from being vectorised.
struct Complex {
  double real;
  double imaginary;

  friend Complex operator+(Complex one, Complex other) {
    return {one.real + other.real, one.imaginary + other.imaginary};
  }
  friend Complex operator-(Complex one, Complex other) {
    return {one.real - other.real, one.imaginary - other.imaginary};
  }
  friend Complex operator*(Complex one, Complex other) {
    return {one.real * other.real - one.imaginary * other.imaginary,
            one.real * other.imaginary + one.imaginary * other.real};
  }
};

/// The input signal, from point `first` on.
class Signal {
 public:
  explicit Signal(std::int64_t first = 0) { random_.skip(2 * first); }
  Complex next() { return {random_.uniform(), random_.uniform()}; }

 private:
  Rand48 random_{0};
};

/// A square matrix in shared memory. Each worker owns a band of rows, which starts on a page.
struct Matrix {
  Complex* data;
  std::int64_t side;
  std::int64_t band_rows;
  /// Rows are padded, so that the elements of a column do not compete for one cache set.
  std::int64_t row_stride;
  std::int64_t band_stride;

  Complex* row(std::int64_t index) const {
    return data + index / band_rows * band_stride + index % band_rows * row_stride;
  }
  std::int64_t points() const { return side * side; }
  Complex& point(std::int64_t index) const { return row(index / side)[index % side]; }
  std::span<Complex> storage() const { return {data, data + side / band_rows * band_stride}; }
};

enum Phase { transposing };

struct Problem {
  Team team;
  Matrix signal;
  /// Scratch space, until the last transpose leaves the result here.
  Matrix spectrum;
  Matrix twiddles;
  /// The side of the squares in which a transpose proceeds.
  std::int64_t tile;
  std::span<PhaseTimes> times;
};

/// Each worker calls this: it makes its rows of the input, then takes part in the timed transform.
void transform_signal(Problem& problem, int worker);
/// Each worker calls this to turn `spectrum` back into `signal`.
void restore_signal(Problem& problem, int worker);

/// Compares every bin with a serial FFT of the input, and some with direct sums. Errors are
/// relative to the magnitude of a typical bin.
WorstError spectrum_error(const Matrix& spectrum);

}  // namespace splash::fft

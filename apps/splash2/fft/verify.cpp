// The check. It shares only the input with the parallel transform.
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "fft.hpp"

namespace splash::fft {
namespace {

using Value = std::complex<double>;

/// The powers of exp(-2 pi i / N), each the product of entries from two small tables.
class Powers {
 public:
  explicit Powers(std::int64_t side) : bits_(std::countr_zero(static_cast<std::uint64_t>(side))) {
    for (std::int64_t index = 0; index < side; ++index) {
      const double angle = -2 * std::numbers::pi * index / side;
      coarse_.push_back(std::polar(1.0, angle));
      fine_.push_back(std::polar(1.0, angle / side));
    }
  }
  Value operator()(std::int64_t power) const {
    const std::int64_t mask = std::ssize(fine_) - 1;
    return coarse_[power >> bits_ & mask] * fine_[power & mask];
  }

 private:
  int bits_;
  std::vector<Value> coarse_;
  std::vector<Value> fine_;
};

/// One bin, by the definition of the transform.
Value direct_sum(std::span<const Value> input, const Powers& powers, std::int64_t bin) {
  std::complex<long double> sum;
  for (std::int64_t index = 0; index < std::ssize(input); ++index) {
    sum += input[index] * powers(index * bin);
  }
  return Value(sum);
}

/// Recursive decimation in frequency, in place. Bins end up in bit-reversed order.
void serial_fft(std::span<Value> values, const Powers& powers, std::int64_t step) {
  const std::int64_t half = std::ssize(values) / 2;
  for (std::int64_t index = 0; index < half; ++index) {
    const Value difference = values[index] - values[half + index];
    values[index] += values[half + index];
    values[half + index] = difference * powers(index * step);
  }
  if (half == 1) return;
  serial_fft(values.first(half), powers, 2 * step);
  serial_fft(values.last(half), powers, 2 * step);
}

/// Counts upwards in bit-reversed order.
std::int64_t next_reversed(std::int64_t reversed, std::int64_t count) {
  std::int64_t bit = count / 2;
  for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
  return reversed | bit;
}

}  // namespace

WorstError spectrum_error(const Matrix& spectrum) {
  const std::int64_t points = spectrum.points();
  std::vector<Value> values(points);
  Signal input;
  for (Value& value : values) {
    const Complex point = input.next();
    value = {point.real, point.imaginary};
  }

  WorstError worst;
  const auto compare = [&](Complex found, Value expected) {
    // Bin 0 is about N/2, and the others about the square root of N.
    const double scale = spectrum.side + std::abs(expected.real());
    worst.add((found.real - expected.real()) / scale);
    worst.add((found.imaginary - expected.imag()) / scale);
  };
  const Powers powers(spectrum.side);
  for (const std::int64_t bin : {std::int64_t{1}, points / 3, points / 7 * 5, points - 1}) {
    compare(spectrum.point(bin), direct_sum(values, powers, bin));
  }
  serial_fft(values, powers, 1);
  std::int64_t place = 0;
  for (std::int64_t row = 0; row < spectrum.side; ++row) {
    for (const Complex found : std::span(spectrum.row(row), spectrum.side)) {
      compare(found, values[place]);
      place = next_reversed(place, points);
    }
  }
  return worst;
}

}  // namespace splash::fft

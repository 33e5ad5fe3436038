// The checks. They read the factors column by column, and make A afresh.
#include <cmath>
#include <vector>

#include "lu.hpp"

namespace splash::lu {
namespace {

using Vector = std::vector<double>;

void read_column(const Matrix& factors, std::int64_t column, Vector& entries) {
  entries.clear();
  for (std::int64_t block_row = 0; block_row < factors.blocks(); ++block_row) {
    const std::span<double> segment = factors.segment(block_row, column);
    entries.insert(entries.end(), segment.begin(), segment.end());
  }
}

Vector input_times(const Vector& vector) {
  const std::int64_t order = std::ssize(vector);
  Vector product(order);
  Vector entries(order);
  for (std::int64_t column = 0; column < order; ++column) {
    make_column(column, entries);
    for (std::int64_t row = 0; row < order; ++row) product[row] += entries[row] * vector[column];
  }
  return product;
}

/// A sum, and the sum of its terms' magnitudes.
struct Sum {
  double value = 0;
  double magnitude = 0;

  void add(double entry, const Sum& term) {
    value += entry * term.value;
    magnitude += std::abs(entry) * term.magnitude;
  }
};

}  // namespace

WorstError product_error(const Matrix& factors) {
  const std::int64_t order = factors.order;
  Rand48 random(2);
  Vector probe(order);
  // No entry is near zero, so that no column goes unseen.
  for (double& entry : probe) entry = (random.uniform() < 0.5 ? -1 : 1) * (1 + random.uniform());

  Vector entries;
  std::vector<Sum> upper_product(order);
  for (std::int64_t column = 0; column < order; ++column) {
    read_column(factors, column, entries);
    upper_product[column] = {probe[column], std::abs(probe[column])};
    const Sum term = upper_product[column];
    for (std::int64_t row = 0; row < column; ++row) upper_product[row].add(entries[row], term);
  }
  std::vector<Sum> product(order);
  for (std::int64_t column = 0; column < order; ++column) {
    read_column(factors, column, entries);
    const Sum term = upper_product[column];
    for (std::int64_t row = column; row < order; ++row) product[row].add(entries[row], term);
  }

  const Vector expected = input_times(probe);
  WorstError worst;
  for (std::int64_t row = 0; row < order; ++row) {
    worst.add((product[row].value - expected[row]) / product[row].magnitude);
  }
  return worst;
}

WorstError solution_error(const Matrix& factors) {
  const std::int64_t order = factors.order;
  Vector solution = input_times(Vector(order, 1.0));
  Vector entries;
  for (std::int64_t column = 0; column < order; ++column) {
    read_column(factors, column, entries);
    const double known = solution[column] /= entries[column];
    for (std::int64_t row = column + 1; row < order; ++row) solution[row] -= entries[row] * known;
  }
  WorstError worst;
  for (std::int64_t column = order - 1; column >= 0; --column) {
    read_column(factors, column, entries);
    const double known = solution[column];
    for (std::int64_t row = 0; row < column; ++row) solution[row] -= entries[row] * known;
    worst.add(known - 1);
  }
  return worst;
}

}  // namespace splash::lu

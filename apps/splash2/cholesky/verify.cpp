// The checks. They take A from the input as it was read, so they check the analysis too.
#include <vector>

#include "cholesky.hpp"
#include "random.hpp"

namespace splash::cholesky {
namespace {

/// In the input's numbering.
using Vector = std::vector<double>;

Vector input_times(const Pattern& input, const Vector& vector) {
  const double diagonal = diagonal_value(input);
  Vector product(vector.size());
  for (Index column = 0; column < input.size(); ++column) {
    product[column] += diagonal * vector[column];
    for (const Index row : input[column].subspan(1)) {
      product[row] += off_diagonal_value * vector[column];
      product[column] += off_diagonal_value * vector[row];
    }
  }
  return product;
}

struct Entry {
  Index row;
  double value;
};

/// One column of L, diagonal first, with rows in the input's numbering.
void read_column(const Result& result, Index column, std::vector<Entry>& entries) {
  const Plan& plan = result.plan;
  const Panel& panel = plan.panels[plan.panel_of_column[column]];
  entries.clear();
  for (const Block& block : plan.blocks_of(panel)) {
    const double* value = plan.values_of(block).column(column - panel.first_column);
    for (const Index row : plan.rows_of(block)) {
      if (row >= column) entries.push_back({result.input_column[row], *value});
      ++value;
    }
  }
}

}  // namespace

WorstError product_error(const Result& result) {
  const Index order = result.input.size();
  Rand48 random(2);
  Vector probe(order);
  // No entry is near zero, so that no column goes unseen.
  for (double& entry : probe) entry = (random.uniform() < 0.5 ? -1 : 1) * (1 + random.uniform());

  Vector difference = input_times(result.input, probe);
  std::vector<Entry> entries;
  for (Index column = 0; column < order; ++column) {
    read_column(result, column, entries);
    double projection = 0;
    for (const auto [row, value] : entries) projection += value * probe[row];
    for (const auto [row, value] : entries) difference[row] -= value * projection;
  }
  const double scale = diagonal_value(result.input);
  WorstError worst;
  for (const double error : difference) worst.add(error / scale);
  return worst;
}

WorstError solution_error(const Result& result) {
  const Index order = result.input.size();
  Vector solution = input_times(result.input, Vector(order, 1.0));
  std::vector<Entry> entries;
  for (Index column = 0; column < order; ++column) {
    read_column(result, column, entries);
    const double known = solution[entries[0].row] /= entries[0].value;
    for (const auto [row, value] : std::span(entries).subspan(1)) solution[row] -= value * known;
  }
  WorstError worst;
  for (Index column = order - 1; column >= 0; --column) {
    read_column(result, column, entries);
    double& unknown = solution[entries[0].row];
    for (const auto [row, value] : std::span(entries).subspan(1)) unknown -= value * solution[row];
    unknown /= entries[0].value;
    worst.add(unknown - 1);
  }
  return worst;
}

}  // namespace splash::cholesky

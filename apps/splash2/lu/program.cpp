// LU's options and output.
#include <fmt/core.h>

#include <vector>

#include "lu.hpp"

namespace splash::lu {
namespace {

struct Parameters {
  std::int64_t order = 0;
  std::int64_t block_side = 16;
  bool every_worker = false;
  bool self_test = false;
  bool dump = false;
};

Parameters read_parameters(Options& options, Layout layout) {
  // The test's order leaves short blocks on the edges.
  Parameters given{.order = layout == Layout::contiguous ? options.by_size(512, 250, 4096, 8192)
                                                         : options.by_size(128, 250, 3072, 8192)};
  options.integer("-n", given.order, 1, 1 << 17, "rows and columns in the matrix");
  options.integer("-b", given.block_side, 1, 1 << 17, "rows and columns in a block");
  options.toggle("-s", given.every_worker, "print every worker's times");
  options.toggle("-t", given.self_test, "solve a system with the factors, and test the solution");
  options.toggle("-o", given.dump, "print the matrix, before and after");
  options.parse();
  given.block_side = std::min(given.block_side, given.order);
  return given;
}

Problem* make_problem(const Parameters& given, Layout layout, int workers) {
  Matrix matrix{layout, given.order, given.block_side, WorkerGrid(workers)};
  require_memory(static_cast<double>(matrix.elements()) * sizeof(double));
  matrix.data = edgedsm::allocate<double>(matrix.elements(), "matrix");
  return edgedsm::make_shared_object<Problem>(Problem{
      Team(workers), matrix, std::span(edgedsm::allocate<PhaseTimes>(workers, "times"), workers)});
}

/// The matrix as it was before the factorisation, byte for byte, in private memory.
class Unfactored {
 public:
  explicit Unfactored(const Problem& problem)
      : matrix_(problem.matrix), storage_(matrix_.data, matrix_.data + matrix_.elements()) {
    matrix_.data = storage_.data();
    for (int worker = 0; worker < problem.team.size(); ++worker) make_blocks(matrix_, worker);
  }
  const Matrix& matrix() const { return matrix_; }

 private:
  Matrix matrix_;
  std::vector<double> storage_;
};

std::span<std::byte> bytes_of(const Matrix& matrix) {
  return std::as_writable_bytes(std::span(matrix.data, matrix.elements()));
}

void print_matrix(std::string_view title, const Matrix& matrix) {
  fmt::print("\n{}\n", title);
  for (std::int64_t row = 0; row < matrix.order; ++row) {
    for (std::int64_t column = 0; column < matrix.order; ++column) {
      fmt::print("{:8.1f} ",
                 matrix.segment(row / matrix.block_side, column)[row % matrix.block_side]);
    }
    fmt::print("\n");
  }
}

bool self_test(const Matrix& factors) {
  const WorstError error = solution_error(factors);
  const bool passed = error.within(1e-5);
  fmt::print("\n                             TESTING RESULTS\n");
  fmt::print("TEST {}\n", passed ? "PASSED" : fmt::format("FAILED: ({:.5f} diff)", error.value()));
  return passed;
}

}  // namespace

int program(int argc, char** argv, Layout layout) {
  Options options(argc, argv, "Blocked LU factorisation of a dense matrix.");
  const Parameters given = read_parameters(options, layout);
  Problem* problem = make_problem(given, layout, options.workers());
  const Matrix matrix = problem->matrix;
  fmt::print("\nBlocked Dense LU Factorization\n");
  fmt::print("     {0} by {0} Matrix\n", given.order);
  fmt::print("     {} Processors\n", options.workers());
  fmt::print("     {0} by {0} Element Blocks\n", given.block_side);

  edgedsm::run(options.workers(), [problem](int worker) { factor(*problem, worker); });

  if (given.dump) {
    print_matrix("Matrix before decomposition:", Unfactored(*problem).matrix());
    print_matrix("Matrix after decomposition:", matrix);
  }
  print_process_statistics({"Diagonal", "Perimeter", "Interior", "Barrier"}, problem->times,
                           given.every_worker);
  problem->team.print_timing_information();
  if (options.corrupt()) {
    options.corrupt_if_asked(bytes_of(matrix), bytes_of(Unfactored(*problem).matrix()));
  }
  const bool solved = !given.self_test || self_test(matrix);
  if (!options.verify()) return solved ? 0 : 1;
  constexpr double limit = 4e-15;
  const WorstError error = product_error(matrix);
  return verdict(solved && error.within(limit),
                 fmt::format("\nLargest relative error of L(Uv) against Av: {:.2e} (limit {:.0e})",
                             error.value(), limit));
}

}  // namespace splash::lu

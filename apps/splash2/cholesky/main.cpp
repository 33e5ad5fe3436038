// Cholesky's options and output.
#include <fmt/core.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "cholesky.hpp"

namespace splash::cholesky {
namespace {

struct Parameters {
  std::int64_t mesh_side = 0;
  std::int64_t panel_width = 32;
  std::int64_t cache_bytes = 16384;
  bool every_worker = false;
  bool self_test = false;
  std::vector<std::string> files;
};

Parameters read_parameters(Options& options) {
  Parameters given{.mesh_side = options.by_size(0, 7, 24, 32)};
  options.integer("-B", given.panel_width, 1, 4096, "the most columns in a panel");
  options.integer("-C", given.cache_bytes, 1, 1 << 30, "bytes in the cache");
  options.integer("--mesh", given.mesh_side, 1, 56,
                  "factor a cubic mesh with this many nodes an edge, in place of a file");
  options.toggle("-s", given.every_worker, "print every worker's times");
  options.toggle("-t", given.self_test, "solve a system with the factor, and test the solution");
  given.files = options.parse(1, "[MATRIX]");
  return given;
}

Pattern read_input(const Parameters& given) {
  if (given.mesh_side > 0) {
    if (!given.files.empty()) throw InputError("give a matrix file, or --size or --mesh: not both");
    return cube_mesh(static_cast<int>(given.mesh_side));
  }
  if (given.files.empty() && isatty(STDIN_FILENO) != 0) {
    throw InputError("no matrix: name a Harwell-Boeing file, or try --size test");
  }
  TextReader reader = TextReader::open(given.files.empty() ? "-" : given.files[0]);
  return read_harwell_boeing(reader);
}

Problem* make_problem(const Parameters& given, const Analysis& analysis, int workers) {
  const Plan plan = make_plan(analysis, static_cast<Index>(given.panel_width), workers);
  return edgedsm::make_shared_object<Problem>(
      Problem{Team(workers), plan, given.cache_bytes, make_inboxes(plan, workers),
              std::span(edgedsm::allocate<PhaseTimes>(workers, "times"), workers)});
}

void print_heading(const Parameters& given, const Analysis& analysis, const Problem& problem) {
  fmt::print("\nSparse Cholesky Factorization\n");
  fmt::print("     {} columns, {} entries in the lower triangle, with synthetic values\n",
             analysis.pattern.size(), analysis.pattern.items.size());
  fmt::print("     {} Processors\n", problem.team.size());
  fmt::print("     Postpass partition size: {}\n", given.panel_width);
  fmt::print("     {} byte cache\n\n", given.cache_bytes);
  fmt::print("{} entries in the factor; {} supernodes, {} domains, {} blocks\n",
             analysis.factor_entries, analysis.supernodes.size(), problem.plan.domains.size(),
             problem.plan.blocks.size());
  fmt::print("{:.0f} operations for factorization\n", analysis.operations);
}

/// A stale page of the factor shows A.
void corrupt_factor(const Options& options, const Plan& plan) {
  std::vector<double> storage(plan.factor.begin(), plan.factor.end());
  Plan earlier = plan;
  earlier.factor = storage;
  for (const Block& block : plan.blocks) assemble(earlier, block);
  options.corrupt_if_asked(std::as_writable_bytes(plan.factor), std::as_bytes(earlier.factor));
}

bool self_test(const Result& result) {
  const WorstError error = solution_error(result);
  const bool passed = error.within(1e-4);
  fmt::print("\n                             TESTING RESULTS\n{}\n",
             passed ? "PASSED" : fmt::format("Max error is {:10.9f}", error.value()));
  return passed;
}

int program(int argc, char** argv) {
  Options options(argc, argv,
                  "Cholesky factorisation of a sparse matrix, read in Harwell-Boeing format from "
                  "MATRIX\nor from standard input.");
  const Parameters given = read_parameters(options);
  const Pattern input = read_input(given);
  const Analysis analysis = analyse(input);
  Problem* problem = make_problem(given, analysis, options.workers());
  print_heading(given, analysis, *problem);

  edgedsm::run(options.workers(), [problem](int worker) { factor(*problem, worker); });

  print_process_statistics({"Domain", "Block", "Idle"}, problem->times, given.every_worker);
  problem->team.print_timing_information();
  if (options.corrupt()) corrupt_factor(options, problem->plan);
  const Result result{input, analysis.input_column, problem->plan};
  const bool solved = !given.self_test || self_test(result);
  if (!options.verify()) return solved ? 0 : 1;
  constexpr double limit = 1e-12;
  const WorstError error = product_error(result);
  return verdict(solved && error.within(limit),
                 fmt::format("\nLargest relative error of L(L'v) against Av: {:.2e} (limit {:.0e})",
                             error.value(), limit));
}

}  // namespace
}  // namespace splash::cholesky

int main(int argc, char** argv) { return splash::run_main(argc, argv, splash::cholesky::program); }

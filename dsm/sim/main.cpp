// dsm-simulate [--protocol PATH.so] [--schedules] COUNT [FIRST_SEED]: runs that many seeds of
// random programs on random clusters, or that many schedules of the first seed's program.
#include <fmt/format.h>

#include <charconv>

#include "sim/coverage.hpp"
#include "sim/environment.hpp"
#include "sim/run.hpp"

namespace {

/// So many seeds must reach every transition, or else the simulator has stopped testing something.
constexpr std::uint64_t seeds_for_full_coverage = 2000;

bool parse(std::string_view text, std::uint64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace edgedsm::simulated;
  std::string library;
  if (argc > 2 && argv[1] == std::string_view("--protocol") &&
      std::string_view(argv[2]).ends_with(".so")) {
    library = argv[2];
    argc -= 2, argv += 2;
  }
  const bool schedules = argc > 1 && argv[1] == std::string_view("--schedules");
  if (schedules) --argc, ++argv;
  std::uint64_t count = 0;
  std::uint64_t first = 1;
  if (argc < 2 || argc > 3 || !parse(argv[1], count) || count == 0 ||
      (argc == 3 && !parse(argv[2], first))) {
    fmt::print(stderr,
               "usage: dsm-simulate [--protocol PATH.so] [--schedules] COUNT [FIRST_SEED]\n"
               "COUNT and FIRST_SEED are whole numbers, and COUNT is at least 1\n");
    return 2;
  }
  set_up_process();
  multiedge::Pool pool(std::size_t{1} << 30, [] { edgedsm::fail("out of memory"); });
  Coverage coverage;
  for (std::uint64_t done = 0; done < count; ++done) {
    current_seed = {first + done * (schedules ? Run::next_schedule : 1), library};
    Run run(current_seed.seed, library, pool, coverage.steps());
    current_seed.describe = [&] { return run.describe(); };
    run.finish();
    coverage.add(run.checker());
    current_seed.describe = nullptr;
  }
  // The page table and the optimisations are the built-in protocol's.
  bool complete = !library.empty();
  if (library.empty()) fmt::print("{}", coverage.report(complete));
  if (!complete && !schedules && count >= seeds_for_full_coverage) {
    fmt::print("FAILED: {} seeds did not reach all of the above\n", count);
    return 1;
  }
  fmt::print("{} seeds from {} on are clean\n", count, first);
} catch (const std::exception& error) {
  fmt::print(stderr, "dsm-simulate: {}\n", error.what());
  return 2;
}

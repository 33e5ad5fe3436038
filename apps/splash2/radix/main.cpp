// Radix's options, output and check.
#include <fmt/core.h>

#include <bit>
#include <vector>

#include "radix.hpp"

namespace splash::radix {
namespace {

struct Parameters {
  std::int64_t keys = 0;
  std::int64_t radix = 1024;
  std::int64_t key_limit = 0;
  bool every_worker = false;
  bool self_test = false;
  bool dump = false;
};

Parameters read_parameters(Options& options) {
  Parameters given{.keys = options.by_size(1 << 18, 1 << 18, 1 << 26, 1 << 25),
                   .key_limit = options.by_size(1 << 19, 1 << 19, 1 << 26, 1 << 19)};
  options.integer("-n", given.keys, 1, std::int64_t{1} << 31, "keys");
  options.integer("-r", given.radix, 2, 4096, "radix; a power of two");
  options.integer("-m", given.key_limit, 1, UINT32_MAX, "every key is below this");
  options.toggle("-s", given.every_worker, "print every worker's times");
  options.toggle("-t", given.self_test, "test that the keys are in order");
  options.toggle("-o", given.dump, "print the keys, before and after");
  options.parse();
  if (!std::has_single_bit(static_cast<std::uint64_t>(given.radix))) {
    throw InputError(fmt::format("-r must be a power of two, not {}", given.radix));
  }
  return given;
}

Problem* make_problem(const Parameters& given, int workers) {
  require_memory(2.0 * given.keys * sizeof(Key));
  int passes = 0;
  for (std::int64_t rest = given.key_limit; rest != 0; rest /= given.radix) ++passes;
  const auto keys = [&](const char* name) {
    return std::span(edgedsm::allocate<Key>(given.keys, name), given.keys);
  };
  return edgedsm::make_shared_object<Problem>(
      Problem{.team = Team(workers),
              .key_limit = given.key_limit,
              .digit_bits = std::countr_zero(static_cast<std::uint64_t>(given.radix)),
              .passes = passes,
              .keys = {keys("keys"), keys("moved keys")},
              .tree = HistogramTree(workers, given.radix),
              .times = std::span(edgedsm::allocate<PhaseTimes>(workers, "times"), workers)});
}

std::vector<Key> input_keys(const Parameters& given) {
  std::vector<Key> keys(given.keys);
  KeySource source(given.key_limit);
  for (Key& key : keys) key = source.next();
  return keys;
}

void print_keys(std::string_view title, std::span<const Key> keys) {
  fmt::print("\n                 {}\n", title);
  for (std::size_t index = 0; index < keys.size(); ++index) {
    fmt::print("{:8}{}", keys[index], index % 5 == 4 || index + 1 == keys.size() ? '\n' : ' ');
  }
}

std::int64_t count_out_of_place(std::span<const Key> keys) {
  std::int64_t count = 0;
  for (std::size_t index = 1; index < keys.size(); ++index) count += keys[index - 1] > keys[index];
  return count;
}

/// SplitMix64's output function. Sums of it differ unless the keys are the same, in any order.
std::uint64_t scrambled(std::uint64_t key) {
  key += 0x9E3779B97F4A7C15;
  key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9;
  key = (key ^ key >> 27) * 0x94D049BB133111EB;
  return key ^ key >> 31;
}

bool holds_the_input(std::span<const Key> keys, std::int64_t key_limit) {
  KeySource source(key_limit);
  std::uint64_t difference = 0;
  for (const Key key : keys) difference += scrambled(key) - scrambled(source.next());
  return difference == 0;
}

int program(int argc, char** argv) {
  Options options(argc, argv, "Radix sort of 32-bit integers.");
  const Parameters given = read_parameters(options);
  Problem* problem = make_problem(given, options.workers());
  fmt::print("\nInteger Radix Sort\n");
  fmt::print("     {} Keys\n", given.keys);
  fmt::print("     {} Processors\n", options.workers());
  fmt::print("     Radix = {}\n", given.radix);
  fmt::print("     Max key = {}\n", given.key_limit);

  edgedsm::run(options.workers(), [problem](int worker) { sort(*problem, worker); });

  const std::span<Key> sorted = problem->sorted();
  print_process_statistics({"Rank", "Sort"}, problem->times, given.every_worker);
  problem->team.print_timing_information();
  if (given.dump) {
    print_keys("UNSORTED KEY VALUES", input_keys(given));
    print_keys("SORTED KEY VALUES", sorted);
  }
  if (options.corrupt()) {
    const std::vector<Key> earlier = input_keys(given);
    options.corrupt_if_asked(std::as_writable_bytes(sorted), std::as_bytes(std::span(earlier)));
  }
  if (!given.self_test && !options.verify()) return 0;

  const std::int64_t out_of_place = count_out_of_place(sorted);
  if (given.self_test) {
    fmt::print("\n                  TESTING RESULTS\n{}\n",
               out_of_place == 0 ? "PASSED: All keys in place."
                                 : fmt::format("FAILED: {} keys out of place.", out_of_place));
  }
  if (!options.verify()) return out_of_place == 0 ? 0 : 1;
  const bool complete = holds_the_input(sorted, given.key_limit);
  return verdict(out_of_place == 0 && complete,
                 fmt::format("\n{} keys are out of order; the keys {} those of the input",
                             out_of_place, complete ? "are" : "are not"));
}

}  // namespace
}  // namespace splash::radix

int main(int argc, char** argv) { return splash::run_main(argc, argv, splash::radix::program); }

// The conformance program: litmus cases and random programs, on whatever job it is started in.
#include <algorithm>
#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "litmus.hpp"
#include "random_program.hpp"

namespace conformance {
namespace {

void random_programs(Trial trial) {
  for (int program = 0; program < trial.rounds; ++program) {
    run_random_program(trial.seed + program, edsm_slots());
  }
}

std::span<const Case> random_cases() {
  static constexpr Case random{"random", 10, "race-free programs, one a round, from --seed on",
                               random_programs};
  return {&random, 1};
}

struct Group {
  const char* name;
  std::span<const Case> (*cases)();
};

constexpr std::array groups{Group{"ordering", ordering_cases}, Group{"sharing", sharing_cases},
                            Group{"random", random_cases}, Group{"cost", cost_cases},
                            Group{"racy", racy_cases}};

struct Request {
  std::uint64_t seed = 1;
  /// Zero for each case's own.
  int rounds = 0;
  std::vector<const Case*> cases;
};

[[noreturn]] void refuse(const std::string& cause) {
  std::fprintf(stderr, "conformance: %s\n", cause.c_str());
  std::exit(2);
}

void print_help() {
  std::puts(
      "Usage: edgedsm run [OPTIONS] conformance [--seed N] [--rounds N] [CASE|GROUP...]\n"
      "With none named, it runs the groups ordering, sharing and random.");
  for (const Group& group : groups) {
    std::printf("\n%s:\n", group.name);
    for (const Case& one : group.cases()) {
      std::printf("  %-17s%s [%d rounds]\n", one.name, one.summary, one.default_rounds);
    }
  }
}

std::uint64_t number(const std::string& flag, const char* written, std::uint64_t least,
                     std::uint64_t most) {
  const std::string_view text = written != nullptr ? written : "";
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least || value > most) {
    refuse(flag + " '" + std::string(text) + "': expected a whole number from " +
           std::to_string(least) + " to " + std::to_string(most));
  }
  return value;
}

void select(const std::string& name, Request& request) {
  const std::size_t before = request.cases.size();
  for (const Group& group : groups) {
    for (const Case& one : group.cases()) {
      if (name == group.name || name == one.name) request.cases.push_back(&one);
    }
  }
  if (request.cases.size() == before) {
    refuse("there is no option, case or group '" + name + "'; --help lists them");
  }
}

Request parse(char** arguments) {
  Request request;
  for (; *arguments != nullptr; ++arguments) {
    const std::string argument = *arguments;
    if (argument == "--help") {
      print_help();
      std::exit(0);
    } else if (argument == "--seed") {
      request.seed = number(argument, *++arguments, 0, INT64_MAX);
    } else if (argument == "--rounds") {
      request.rounds = static_cast<int>(number(argument, *++arguments, 1, 1'000'000'000));
    } else {
      select(argument, request);
    }
  }
  if (request.cases.empty()) {
    for (const char* group : {"ordering", "sharing", "random"}) select(group, request);
  }
  return request;
}

}  // namespace
}  // namespace conformance

int main(int /*argc*/, char** argv) {
  using namespace conformance;
  const Request request = parse(argv + 1);
  if (edsm_slots() > max_random_workers) {
    refuse("at most " + std::to_string(max_random_workers) + " workers");
  }
  for (const Case* one : request.cases) {
    const Trial trial{request.seed, request.rounds != 0 ? request.rounds : one->default_rounds};
    std::printf("%s: seed %" PRIu64 ", %d rounds\n", one->name, trial.seed, trial.rounds);
    std::fflush(stdout);
    one->run(trial);
  }
  edsm_set_verified(1);
  std::puts("VERIFIED");
}

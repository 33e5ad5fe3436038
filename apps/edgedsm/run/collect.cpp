#include "run/collect.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <iostream>
#include <stdexcept>

#include "output_clash.hpp"
#include "output_file.hpp"
#include "run/statistics.hpp"

namespace edgedsm::command {

int collect(std::span<const std::string> arguments) {
  if (arguments.size() != 4) throw std::invalid_argument("only a node runs `edgedsm collect`");
  const OutputFile file("EDGEDSM_STATS", arguments[0]);
  RunOptions options{.nodes = std::stoi(arguments[1]), .stats = arguments[0]};
  read_environment(options.transport.settings());
  read_environment(options.dsm.settings());

  Outcome outcome{.seconds = std::stod(arguments[2])};
  for (std::int64_t node = 0; node < options.nodes; ++node) {
    std::getline(std::cin, options.hosts.hosts.emplace_back().name, '\0');
    std::getline(std::cin, outcome.reports.emplace_back(), '\0');
  }
  for (std::string word; std::getline(std::cin, word, '\0');) options.command.push_back(word);
  if (options.command.empty()) throw std::runtime_error("the nodes' reports are cut short");
  refuse_output_clashes(options.groups(), options.command.front(), options.command);

  if (const int ending = std::stoi(arguments[3]); ending < 0) {
    outcome.fail(status::failure, "the job did not end in order");
  } else if (ending != 0) {
    outcome.fail(ending, fmt::format("node 0 exited with status {}", ending));
  }
  const RunStatistics statistics = gather_statistics(options, outcome, "");
  std::fputs(statistics.summary.c_str(), stderr);
  file.write(statistics.json);
  return 0;
}

}  // namespace edgedsm::command

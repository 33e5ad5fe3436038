#include "evaluate/evaluate.hpp"

#include <fmt/core.h>

#include <climits>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "launch/program.hpp"
#include "run/options.hpp"
#include "system.hpp"

namespace edgedsm::command {
namespace {

constexpr const char* settings_usage = R"(Usage: edgedsm settings [[OPTIONS] PROGRAM [ARGS...]]

Checks a command line of `edgedsm run` and runs nothing. Prints NAME=VALUE for each setting, then an
empty line and the file that PROGRAM stands for. Without arguments, prints the defaults.
)";

void print_settings(RunOptions& options) {
  for (const SettingGroup& group : options.groups()) {
    for (const multiedge::Setting& setting : group.settings) {
      fmt::print("{}={}\n", setting.name(), setting.written());
    }
  }
}

/// Replaces this process, so signals and the exit status are the script's own.
int hand_to_python(const char* subcommand, std::span<const std::string> arguments) {
  std::string self(PATH_MAX, '\0');
  self.resize(checked(::readlink("/proc/self/exe", self.data(), self.size()),
                      "cannot find the command's own folder"));
  const std::string prefix = self.substr(0, self.rfind('/', self.rfind('/') - 1));
  const std::string script = prefix + "/share/edgedsm/evaluate.py";
  if (::access(script.c_str(), R_OK) != 0) {
    throw Error(status::failure,
                fmt::format("'{}' is missing: build or install EdgeDSM again", script));
  }

  const char* chosen = std::getenv("EDGEDSM_PYTHON");
  std::vector<std::string> words{chosen != nullptr ? chosen : EDGEDSM_PYTHON, "-B", script, self,
                                 subcommand};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  ::execvp(argv.front(), argv.data());
  throw Error(status::not_found,
              fmt::format("cannot start '{}': {}; `edgedsm {}` needs Python 3.11 or later, which "
                          "EDGEDSM_PYTHON can name",
                          words.front(), std::strerror(errno), subcommand));
}

}  // namespace

int settings(std::span<const std::string> arguments) {
  if (arguments.empty()) {
    RunOptions defaults;
    print_settings(defaults);
  } else if (arguments.front() == "--help" || arguments.front() == "-h") {
    fmt::print("{}", settings_usage);
  } else if (std::optional<RunOptions> options = RunOptions::parse(arguments)) {
    const std::string program = find_program(options->command.front(), options->native);
    print_settings(*options);
    fmt::print("\n{}\n", program);
  }
  return 0;
}

int sweep(std::span<const std::string> arguments) { return hand_to_python("sweep", arguments); }
int report(std::span<const std::string> arguments) { return hand_to_python("report", arguments); }
int compare(std::span<const std::string> arguments) { return hand_to_python("compare", arguments); }

}  // namespace edgedsm::command

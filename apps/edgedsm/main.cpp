// The `edgedsm` command: picks the subcommand, and turns its errors into a message and a status.
#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calibrate/calibrate.hpp"
#include "cc/cc.hpp"
#include "doctor/doctor.hpp"
#include "evaluate/evaluate.hpp"
#include "hosts/agent.hpp"
#include "run/collect.hpp"
#include "run/run.hpp"
#include "system.hpp"

namespace edgedsm::command {
namespace {

struct Subcommand {
  std::string_view name;
  std::string_view summary;
  int (*main)(std::span<const std::string> arguments);
};

constexpr std::array subcommands{
    Subcommand{"run", "run a program on every node of a cluster", run},
    Subcommand{"cc", "build a C or PARMACS program for the DSM", cc},
    Subcommand{"c++", "build a C++ program for the DSM", cxx},
    Subcommand{"fortran", "build a Fortran program for the DSM", fortran},
    Subcommand{"settings", "check a run's options, and print every setting", settings},
    Subcommand{"sweep", "run every combination in a TOML file", sweep},
    Subcommand{"report", "draw sweeps and runs as one HTML page, with SVG and PDF figures", report},
    Subcommand{"compare", "give the ratios between two runs or sweeps", compare},
    Subcommand{"calibrate", "measure the costs that --virtual-time charges", calibrate},
    Subcommand{"doctor", "check this machine or a cluster, and say how to mend it", doctor},
};

void print_usage(std::FILE* stream) {
  fmt::print(stream, "Usage: edgedsm COMMAND [ARGS...]\n\nCommands:\n");
  for (const Subcommand& subcommand : subcommands) {
    fmt::print(stream, "  {:<11}{}\n", subcommand.name, subcommand.summary);
  }
  fmt::print(stream, "\n`edgedsm COMMAND --help` lists a command's options.\n");
}

int dispatch(std::span<const std::string> arguments) {
  if (arguments.empty()) {
    print_usage(stderr);
    return status::usage;
  }
  const std::string& name = arguments.front();
  if (name == "--help" || name == "-h" || name == "help") {
    print_usage(stdout);
    return 0;
  }
  if (name == "--version") {
    fmt::print("edgedsm {}\n", EDGEDSM_VERSION);
    return 0;
  }
  // The command starts the first four itself, as nodes or on other hosts, and a scheduled job the
  // last.
  if (name == "agent") return serve_as_agent();
  if (name == "doctor-node") return examine_as_node();
  if (name == "doctor-job") join_trial_job();
  if (name == "calibrate-node") return calibrate_as_node();
  if (name == "collect") return collect(arguments.subspan(1));
  for (const Subcommand& subcommand : subcommands) {
    if (subcommand.name == name) return subcommand.main(arguments.subspan(1));
  }
  throw std::invalid_argument(
      fmt::format("there is no command '{}'; `edgedsm --help` lists them", name));
}

/// Otherwise a socket could take a closed stream's number, and receive a program's output.
void open_standard_streams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) checked(::open("/dev/null", O_RDWR), "cannot open /dev/null");
  }
}

int complain(const std::exception& error, int status) {
  std::fprintf(stderr, "edgedsm: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace edgedsm::command

int main(int argc, char** argv) {
  using namespace edgedsm::command;
  try {
    open_standard_streams();
    return dispatch(std::vector<std::string>(argv + 1, argv + argc));
  } catch (const Error& error) {
    return complain(error, error.status());
  } catch (const std::invalid_argument& error) {
    return complain(error, status::usage);
  } catch (const std::exception& error) {
    return complain(error, status::failure);
  }
}

#include "virtual_time/remembered_lab.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/utsname.h>

#include <filesystem>
#include <vector>

#include "calibrate/calibrate.hpp"
#include "output_file.hpp"
#include "system.hpp"
#include "virtual_time/own_command.hpp"

namespace edgedsm::command {
namespace {

/// Empty if the user has no home.
std::filesystem::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && cache[0] == '/') return std::filesystem::path(cache) / "edgedsm";
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::filesystem::path(home) / ".cache/edgedsm" : "";
}

/// In a process of its own, since the lab moves its maker into other namespaces.
std::string measure_lab() {
  std::optional<std::string> text = run_own_command({"calibrate"});
  if (!text)
    throw std::runtime_error("the lab could not be measured; give --machine a file of costs");
  return std::move(*text);
}

}  // namespace

Machine remembered_lab() {
  const std::filesystem::path folder = cache_folder();
  std::error_code ignored;  // it shows when the file is written
  std::filesystem::create_directories(folder, ignored);
  // Two measurements at once would spoil each other.
  const Descriptor turn(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (turn) ::flock(turn.get(), LOCK_EX);
  // Hosts may share a home folder, and another kernel has other costs. The 2 is the file's format.
  utsname system{};
  ::uname(&system);
  const std::string path =
      folder / fmt::format("lab-2-{}-{}.toml", system.nodename, system.release);
  if (turn && ::access(path.c_str(), F_OK) == 0) return read_machine(path);

  fmt::print(stderr, "edgedsm: measuring the lab's costs, since no --machine is given\n");
  const std::string text = measure_lab();
  try {
    if (text.find(measured_while_busy) != std::string::npos) {
      throw std::runtime_error("the machine was busy");
    }
    if (!turn) throw std::runtime_error(fmt::format("cannot open '{}'", folder.string()));
    OutputFile("the cache", path).write(text);
    fmt::print(stderr, "edgedsm: they are kept in {}\n", path);
  } catch (const std::exception& error) {
    fmt::print(stderr, "edgedsm: they will be measured again next time: {}\n", error.what());
  }
  return parse_machine(text, "the lab's costs");
}

}  // namespace edgedsm::command

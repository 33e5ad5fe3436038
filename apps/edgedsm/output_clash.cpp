#include "output_clash.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace edgedsm::command {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> output_settings{"stats", "trace", "pcap", "output"};
constexpr std::array<std::string_view, 3> input_settings{"hosts", "ssh-config", "machine"};

struct Use {
  /// As in "the program".
  std::string role;
  std::string path;
};

std::vector<Use> files_of(std::span<const SettingGroup> groups,
                          std::span<const std::string_view> names) {
  std::vector<Use> uses;
  for (const SettingGroup& group : groups) {
    for (const multiedge::Setting& setting : group.settings) {
      if (std::ranges::count(names, setting.name()) == 0 || setting.written().empty()) continue;
      uses.push_back({"--" + setting.name(), setting.written()});
    }
  }
  return uses;
}

/// The file that a program's argument may name, as FILE, -fFILE or --flag=FILE.
std::string file_in(const std::string& word) {
  if (word.starts_with("--") && word.find('=') != word.npos) return word.substr(word.find('=') + 1);
  return word.starts_with('-') && word.size() > 2 ? word.substr(2) : word;
}

/// Whether they are one file, or will be once it is written.
bool same_file(const std::string& one, const std::string& other) {
  std::error_code ignored;
  const auto place = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return fs::equivalent(one, other, ignored) || (!place(one).empty() && place(one) == place(other));
}

bool is_machine_code(const std::string& path) {
  std::string magic(4, '\0');
  std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
  return magic == "\177ELF";
}

}  // namespace

void refuse_output_clashes(std::span<const SettingGroup> groups, const std::string& program,
                           std::span<const std::string> command) {
  std::error_code ignored;
  std::vector<Use> uses = files_of(groups, input_settings);
  uses.push_back({"the program", program});
  uses.push_back({"standard input", "/dev/stdin"});
  for (const std::string& word : command.subspan(1)) {
    // A plain word that names no file, like the value in `--size test`, is hardly a path.
    const std::string path = file_in(word);
    if (path.find_first_of("./") != path.npos || fs::exists(path, ignored)) {
      uses.push_back({fmt::format("the program's argument '{}'", word), path});
    }
  }
  for (const Use& output : files_of(groups, output_settings)) {
    const fs::file_status kind = fs::status(output.path, ignored);
    // Writing to a device or a pipe replaces nothing.
    if (fs::exists(kind) && !fs::is_regular_file(kind)) continue;
    const auto refuse = [&](const std::string& cause) {
      throw std::invalid_argument(fmt::format("{} '{}': {}; results need a file of their own",
                                              output.role, output.path, cause));
    };
    for (const Use& use : uses) {
      if (same_file(output.path, use.path)) refuse("it is the same file as " + use.role);
    }
    if (is_machine_code(output.path)) refuse("it is a program or a library");
    uses.push_back(output);
  }
}

}  // namespace edgedsm::command

// A subcommand's command line, made from the definitions of its settings.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "multiedge/setting.hpp"

namespace edgedsm::command {

struct SettingGroup {
  std::string title;
  std::vector<multiedge::Setting> settings;
};

/// What `--help` shows of a command with too many options for one screen.
struct ShortHelp {
  /// The names of the common settings.
  std::set<std::string> settings;
  /// The text that follows them.
  std::string examples;
};

struct Syntax {
  /// As in `edgedsm run`.
  std::string command;
  /// What follows the options, as in `PROGRAM [ARGS...]`.
  std::string operands;
  std::string description;
  std::vector<SettingGroup> groups;
  /// Short flags, by the setting's name.
  std::map<std::string, char> letters;
  /// With this, the other options are listed only by `--help-all`.
  std::optional<ShortHelp> short_help = std::nullopt;
};

struct CommandLine {
  /// Names of the settings that a flag or a variable gave.
  std::set<std::string> given;
  /// The first argument that is no option, and all after it.
  std::vector<std::string> operands;
};

/// Sets each setting from its flag, or else its variable. Gives nothing if it printed the help.
/// Throws `std::invalid_argument`.
std::optional<CommandLine> parse_flags(const Syntax& syntax,
                                       std::span<const std::string> arguments);

}  // namespace edgedsm::command

#include "flags.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <stdexcept>

namespace edgedsm::command {
namespace {

using multiedge::Setting;

class HelpFormat final : public CLI::Formatter {
 public:
  explicit HelpFormat(const Syntax& syntax)
      : usage_(fmt::format("Usage: {} [OPTIONS] {}\n", syntax.command, syntax.operands)) {
    column_width(30);
  }
  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return usage_;
  }

 private:
  std::string usage_;
};

CLI::Option* add_flag(CLI::App& app, const Syntax& syntax, const Setting& setting) {
  std::string names = "--" + setting.name();
  if (const auto letter = syntax.letters.find(setting.name()); letter != syntax.letters.end()) {
    names = fmt::format("-{},{}", letter->second, names);
  }
  const std::string preset = setting.written();
  const std::string help = preset.empty() || preset == "off"
                               ? setting.help()
                               : fmt::format("{} [{}]", setting.help(), preset);
  if (std::holds_alternative<bool>(setting.value())) return app.add_flag(names, help);
  return app.add_option(names, help)
      ->type_name(setting.form())
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
}

std::vector<std::string> operands_of(const CLI::App& app, const Syntax& syntax) {
  std::vector<std::string> operands = app.remaining();
  if (operands.empty()) return operands;
  if (operands.front() == "--") {
    operands.erase(operands.begin());
  } else if (operands.front().starts_with('-')) {
    throw std::invalid_argument(fmt::format("there is no option '{}'; `{} {}` lists them",
                                            operands.front(), syntax.command,
                                            syntax.short_help ? "--help-all" : "--help"));
  }
  return operands;
}

/// `--NAME off` means `--NAME=off`, though such an option needs no value.
std::vector<std::string> join_toggles(const CLI::App& app, std::span<const std::string> arguments) {
  std::vector<std::string> joined(arguments.begin(), arguments.end());
  for (std::size_t at = 0; at + 1 < joined.size() && joined[at].starts_with('-'); ++at) {
    const CLI::Option* option = app.get_option_no_throw(joined[at]);
    if (option == nullptr) continue;
    if (option->get_expected_max() != 0) {
      ++at;
    } else if (joined[at + 1] == "on" || joined[at + 1] == "off") {
      joined[at] += '=';
      joined[at] += joined[at + 1];
      joined.erase(joined.begin() + static_cast<std::ptrdiff_t>(at) + 1);
    }
  }
  return joined;
}

void shorten_help(CLI::App& app, const ShortHelp& help) {
  for (CLI::Option* option : app.get_options()) {
    const bool is_shown =
        help.settings.contains(option->get_lnames().front()) || option == app.get_help_all_ptr();
    option->group(is_shown ? "Common options" : "");
  }
  app.get_formatter()->column_width(20);
  app.footer(help.examples);
}

}  // namespace

std::optional<CommandLine> parse_flags(const Syntax& syntax,
                                       std::span<const std::string> arguments) {
  CLI::App app(syntax.description, syntax.command);
  app.formatter(std::make_shared<HelpFormat>(syntax));
  app.footer(
      "Each option is also read from a variable: EDGEDSM_SOME_NAME for --some-name.\n"
      "An option that takes no value is turned off by --NAME off.");
  app.prefix_command();
  if (syntax.short_help) app.set_help_all_flag("--help-all", "list every option");
  std::vector<std::pair<const Setting*, const CLI::Option*>> flags;
  for (const SettingGroup& group : syntax.groups) {
    for (const Setting& setting : group.settings) {
      flags.emplace_back(&setting, add_flag(app, syntax, setting)->group(group.title));
    }
  }

  try {
    const std::vector<std::string> words = join_toggles(app, arguments);
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    if (syntax.short_help) shorten_help(app, *syntax.short_help);
    fmt::print("{}", app.help());
    return std::nullopt;
  } catch (const CLI::CallForAllHelp&) {
    fmt::print("{}", app.help());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(error.what());
  }

  CommandLine line{.operands = operands_of(app, syntax)};
  for (const auto& [setting, flag] : flags) {
    if (flag->count() > 1) {
      throw std::invalid_argument(fmt::format("--{} is given more than once", setting->name()));
    }
    if (flag->count() == 1) {
      setting->set(flag->results().front());
    } else if (std::getenv(setting->variable().c_str()) != nullptr) {
      multiedge::read_environment({setting, 1});
    } else {
      continue;
    }
    line.given.insert(setting->name());
  }
  return line;
}

}  // namespace edgedsm::command

#include "common/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "flags.hpp"

namespace bench {
namespace {

using multiedge::Setting;

std::vector<std::size_t> parse_sizes(std::string_view list) {
  std::int64_t bytes = 0;
  const Setting size = Setting::integer("bytes", bytes, 1, max_operation_bytes, {});
  std::vector<std::size_t> sizes;
  for (const std::string_view item : multiedge::comma_separated(list)) {
    size.set(item);
    sizes.push_back(bytes);
  }
  return sizes;
}

}  // namespace

bool Options::parse(const Usage& usage, int argc, char** argv, bool speaks) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto asks_for_help = [](const std::string& word) {
    return word == "--help" || word == "-h";
  };
  if (!speaks && std::ranges::any_of(arguments, asks_for_help)) return false;
  if (!arguments.empty() && !arguments.front().starts_with('-')) {
    // The mode comes first for the user, and last for the parser.
    std::ranges::rotate(arguments, arguments.begin() + 1);
  }

  std::string bytes = "4,16,64,256,1K,4K,16K,64K,256K,1M,4M";
  std::vector<Setting> settings{
      Setting::text("bytes", bytes, "sizes of an operation, separated by commas"),
      Setting::real("seconds", seconds, 0.001, 3600, "how long each size is measured"),
      Setting::toggle("json", json, "print a JSON object a line"),
  };
  settings.insert(settings.end(), usage.settings.begin(), usage.settings.end());
  const std::string modes = Setting::choice("mode", mode, usage.modes, {}).form();
  const auto line = edgedsm::command::parse_flags({.command = usage.program,
                                                   .operands = modes,
                                                   .description = usage.description,
                                                   .groups = {{"Measurement", settings}}},
                                                  arguments);
  if (!line) return false;
  if (line->operands.size() != 1 || std::ranges::count(usage.modes, line->operands[0]) == 0) {
    throw std::invalid_argument(fmt::format("{} takes one mode: {}", usage.program, modes));
  }
  mode = line->operands[0];
  sizes = parse_sizes(bytes);
  return true;
}

}  // namespace bench

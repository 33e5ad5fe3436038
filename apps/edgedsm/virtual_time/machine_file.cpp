#include "virtual_time/machine_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>
#include <stdexcept>

#include "system.hpp"

namespace edgedsm::command {
namespace {

using multiedge::virtual_time::machine_constants;
using multiedge::virtual_time::MachineConstant;

/// Format 2 added the costs of runs, which a file has all or none of, and `shootdown`, which it may
/// lack.
constexpr std::int64_t machine_format = 2;
constexpr std::size_t longest_machine_file = 65536;

class MachineReader {
 public:
  explicit MachineReader(std::string_view path) : path_(path) {}

  Machine read(std::string_view text) const {
    toml::table file;
    try {
      file = toml::parse(text);
    } catch (const toml::parse_error& error) {
      refuse(error.source(), error.description());
    }
    check_format(file);
    for (const auto& [key, value] : file) {
      if (key == "format" || key == "source" || key == "seconds") continue;
      refuse(key.source(),
             fmt::format("'{}' is no key here; expected format, source or [seconds]", key.str()));
    }
    const toml::table* costs = file["seconds"].as_table();
    if (costs == nullptr) refuse(file["format"].node()->source(), "no [seconds] table follows");
    return read_costs(*costs);
  }

 private:
  [[noreturn]] void refuse(const toml::source_region& where, std::string_view cause) const {
    throw std::invalid_argument(
        fmt::format("{}, line {}: {}", path_, std::max(where.begin.line, 1U), cause));
  }

  void check_format(const toml::table& file) const {
    const toml::node* format = file.get("format");
    if (format == nullptr) {
      refuse({}, "there is no `format = 2`; `edgedsm calibrate -o FILE` writes a machine file");
    }
    const std::int64_t number = format->value_exact<std::int64_t>().value_or(0);
    if (number < 1) refuse(format->source(), "the format must be a whole number, from 1");
    if (number > machine_format) {
      refuse(format->source(),
             fmt::format("format {} is of a later version; this edgedsm reads up to format {}",
                         number, machine_format));
    }
  }

  Machine read_costs(const toml::table& costs) const {
    Machine machine;
    for (const auto& [key, value] : costs) {
      const auto* constant =
          std::ranges::find(machine_constants, key.str(), &MachineConstant::name);
      if (constant == machine_constants.end()) {
        refuse(key.source(), fmt::format("there is no cost named '{}'", key.str()));
      }
      const auto complain = [&](const char* cause) {
        refuse(value.source(), fmt::format("{} {}", key.str(), cause));
      };
      const double seconds = value.is_number() ? value.value_or(HUGE_VAL) : NAN;
      if (std::isnan(seconds)) complain("must be a number of seconds");
      if (seconds < 0) complain("is negative, which no cost can be");
      if (seconds > 1) complain("is over the limit of 1; costs are in seconds, as in 2.5e-6");
      machine.*constant->field = seconds;
      if (constant->is_known != nullptr) machine.*constant->is_known = true;
    }
    for (const MachineConstant& constant : constants_of(machine)) {
      if (costs.contains(constant.name)) continue;
      refuse(costs.source(), fmt::format("[seconds] lacks {}", constant.name));
    }
    return machine;
  }

  std::string_view path_;
};

}  // namespace

std::string machine_text(const Machine& machine, std::string_view source) {
  std::ostringstream origin;
  origin << toml::value(std::string(source));
  std::string text = fmt::format(
      "# Costs for `edgedsm run --virtual-time --machine FILE`.\nformat = {}\nsource = {}\n\n"
      "[seconds]\n",
      machine_format, origin.str());
  for (const MachineConstant& constant : constants_of(machine)) {
    text += fmt::format("{:<17} = {:.3e}  # {}\n", constant.name, machine.*constant.field,
                        constant.meaning);
  }
  return text;
}

Machine parse_machine(std::string_view text, std::string_view path) {
  return MachineReader(path).read(text);
}

Machine read_machine(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(longest_machine_file + 1, '\0');
  std::size_t size = 0;
  for (ssize_t got = 1; got != 0 && size < text.size(); size += got) {
    got = file ? ::read(file.get(), &text[size], text.size() - size) : -1;
    if (got < 0) {
      throw std::invalid_argument(
          fmt::format("cannot read the machine file '{}': {}", path, std::strerror(errno)));
    }
  }
  if (size > longest_machine_file) {
    throw std::invalid_argument(
        fmt::format("'{}' is no machine file: it has over {} bytes", path, longest_machine_file));
  }
  text.resize(size);
  return parse_machine(text, path);
}

}  // namespace edgedsm::command

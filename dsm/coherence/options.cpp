#include "coherence/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace edgedsm {

void ProtocolOptions::add(const multiedge::Setting& setting) {
  if (has(setting.name())) {
    throw std::logic_error(fmt::format("{} adds its setting {} twice", protocol_, setting.name()));
  }
  std::string usage = fmt::format("{}={}: {} [{}]", setting.name(), setting.form(), setting.help(),
                                  setting.written());
  for (const auto& [name, value] : given_) {
    try {
      if (name == setting.name()) setting.set(value);
    } catch (const std::invalid_argument& error) {
      // The message begins with the setting as a flag, which here it is not.
      const std::string_view message = error.what();
      throw std::invalid_argument(fmt::format("--protocol-options: {}", message.substr(2)));
    }
  }
  added_.push_back({setting.name(), setting.value(), std::move(usage)});
}

void ProtocolOptions::refuse_unknown() const {
  for (const auto& [name, value] : given_) {
    if (has(name)) continue;
    std::string list = added_.empty() ? " none" : "";
    for (const Added& option : added_) list += "\n  " + option.usage;
    throw std::invalid_argument(
        fmt::format("--protocol-options: {} has no setting '{}'; it has{}", protocol_, name, list));
  }
}

bool ProtocolOptions::has(const std::string& name) const {
  return std::ranges::count(added_, name, &Added::name) != 0;
}

}  // namespace edgedsm

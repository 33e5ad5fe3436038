// The DSM's run-time settings.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "multiedge/setting.hpp"

namespace edgedsm {

inline constexpr std::size_t max_nodes = 128;

struct Settings {
  std::string protocol = "genima";
  std::string vm = "auto";

  /// The definitions, bound to this object's fields.
  std::vector<multiedge::Setting> settings();
};

}  // namespace edgedsm

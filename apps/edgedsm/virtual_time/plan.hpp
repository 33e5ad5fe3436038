// The settings of a run in virtual time.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "multiedge/config.hpp"

namespace edgedsm::command {

struct VirtualPlan {
  bool on = false;
  /// Zero until `resolve`, unless the user gave it.
  std::int64_t cores = 0;
  double cpu_speed = 1;
  std::string machine;
  std::int64_t lead_us = 1000;
  std::int64_t link_burst_us = 0;

  /// The definitions, bound to this object's fields.
  std::vector<multiedge::Setting> settings();
  /// Throws `std::invalid_argument` if the settings in `given` do not go together.
  void resolve(const std::set<std::string>& given, const multiedge::Config& transport, bool native);
};

}  // namespace edgedsm::command

// The settings of a run in virtual time.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "multiedge/config.hpp"
#include "virtual_time/machine_file.hpp"

namespace edgedsm::command {

struct VirtualPlan {
  bool on = false;
  /// Zero until `resolve`, unless the user gave it.
  std::int64_t cores = 0;
  double cpu_speed = 1;
  std::string machine;
  std::string reference;
  std::int64_t lead_us = 1000;
  std::int64_t slack_us = 0;
  std::int64_t link_burst_us = 0;
  /// After `resolve`: what the file `machine` holds, if one is named.
  std::optional<Machine> costs;

  /// The definitions, bound to this object's fields.
  std::vector<multiedge::Setting> settings();
  /// Throws `std::invalid_argument` if the settings in `given` do not go together, or the machine
  /// file is wrong.
  void resolve(const std::set<std::string>& given, const multiedge::Config& transport, bool native);
};

}  // namespace edgedsm::command

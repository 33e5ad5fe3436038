// Everything that the user can set for a run.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "dsm_settings.hpp"
#include "flags.hpp"
#include "hosts/plan.hpp"
#include "lab/plan.hpp"
#include "multiedge/config.hpp"
#include "profile/plan.hpp"
#include "virtual_time/plan.hpp"

namespace edgedsm::command {

struct RunOptions {
  std::int64_t nodes = 2;
  bool native = false;
  std::string stats;
  double timeout = 0;
  bool quiet = false;
  ProfilePlan profiles;
  LabPlan lab;
  VirtualPlan virtual_time;
  HostPlan hosts;
  multiedge::Config transport;
  Settings dsm;

  /// The program as the user named it, then its arguments.
  std::vector<std::string> command;
  /// Names of the settings that the user gave.
  std::set<std::string> given;

  /// Gives nothing if it printed the help. Throws `std::invalid_argument`.
  static std::optional<RunOptions> parse(std::span<const std::string> arguments);

  /// The others only give their memory.
  std::int64_t worker_nodes() const { return nodes - dsm.memory_nodes; }
  /// Every definition, bound to this object's fields.
  std::vector<SettingGroup> groups();
  /// Puts the settings that nodes read into this process's environment.
  void export_to_nodes();
};

}  // namespace edgedsm::command

// A real cluster's settings, and which nodes go on which host.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "hosts/host_file.hpp"
#include "multiedge/setting.hpp"

namespace edgedsm::command {

struct HostPlan {
  std::string file;
  std::string ssh_config;
  std::string exported;
  double timeout = 6;
  /// After `resolve`: the hosts that get nodes, with `slots` the number of them.
  std::vector<Host> hosts;

  /// The definitions, bound to this object's fields.
  std::vector<multiedge::Setting> settings();
  /// Reads the file, and fills each host's slots in turn with `nodes`, or all slots if that is 0.
  /// A host without NICs of its own gets `nics`. These throw `std::invalid_argument`.
  void resolve(std::size_t nodes, const std::string& nics);
  /// As `resolve`, with a node on every host.
  void resolve_one_each(const std::string& nics);
  void require_nics() const;
  void refuse_without_file(const std::set<std::string>& given);

  std::vector<std::string> host_of_each_node() const;
  /// `NAME=VALUE` for this process's `EDGEDSM_*` variables and the exported ones.
  std::vector<std::string> environment() const;
};

}  // namespace edgedsm::command

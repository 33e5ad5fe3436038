// The least time that a run's work, data and synchronisation could take on the modelled cluster.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "virtual/plan.hpp"

namespace edgedsm::command {

/// Three lower bounds on the timed part, in seconds. They may overlap in time, so they do not add.
struct Floor {
  double work = 0;
  double data = 0;
  double synchronisation = 0;

  double seconds() const;
  /// Its line in the closing table.
  std::string row(double projected_seconds) const;
};

/// From the nodes' reports. Nothing unless each is whole and has time accounts.
std::optional<Floor> find_floor(const multiedge::virtual_time::Plan& plan,
                                const nlohmann::ordered_json& nodes, std::size_t workers_a_node,
                                std::size_t page_bytes);

}  // namespace edgedsm::command

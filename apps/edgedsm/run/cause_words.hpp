// The causes in words, for the statistics and for the closing table.
#pragma once

#include "run/causes.hpp"

namespace edgedsm::command {

/// The list `causes` of the statistics. `idle_nodes` are those that had no worker.
nlohmann::ordered_json describe_causes(const std::vector<Cause>& causes,
                                       const std::vector<std::size_t>& idle_nodes);
/// The rows that end the table: a word on idle nodes, and the costliest of that list.
std::string cause_rows(const nlohmann::ordered_json& causes,
                       const std::vector<std::size_t>& idle_nodes, std::int64_t slots);

}  // namespace edgedsm::command

// The parallel regions of a distributed program, summed over the nodes.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace edgedsm::command {

/// The longest first; empty for a program that has none.
nlohmann::ordered_json merge_regions(const nlohmann::ordered_json& nodes);
/// The summary's lines for the longest of them.
std::string region_rows(const nlohmann::ordered_json& regions);

}  // namespace edgedsm::command

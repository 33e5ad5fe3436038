// The settings that hold an item for each link.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace multiedge {

/// Both throw `std::invalid_argument` with what is expected.
std::vector<std::string> parse_nics(std::string_view list);
std::vector<double> parse_weights(std::string_view list);

}  // namespace multiedge

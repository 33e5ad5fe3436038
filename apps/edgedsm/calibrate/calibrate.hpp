// `edgedsm calibrate`: measures the costs that virtual time charges, and writes a machine file.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace edgedsm::command {

/// In the `source` of a file whose measurement had to share its cores.
inline constexpr std::string_view measured_while_busy = "while other programs ran";

int calibrate(std::span<const std::string> arguments);
/// What each of its two nodes runs.
int calibrate_as_node();

}  // namespace edgedsm::command

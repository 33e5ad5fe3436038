// The machine file: the cost model's constants, in TOML.
#pragma once

#include <string>
#include <string_view>

#include "virtual/machine.hpp"

namespace edgedsm::command {

using multiedge::virtual_time::Machine;

/// `source` says where and how the costs were measured.
std::string machine_text(const Machine& machine, std::string_view source);
/// These throw `std::invalid_argument` with the file, the line and the cause.
Machine parse_machine(std::string_view text, std::string_view path);
Machine read_machine(const std::string& path);

}  // namespace edgedsm::command

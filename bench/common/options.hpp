// The command line that netbench and its peers share: `PROGRAM MODE [OPTIONS]`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "multiedge/setting.hpp"

namespace bench {

inline constexpr std::int64_t max_operation_bytes = std::int64_t{64} << 20;

/// What one program adds to the shared command line.
struct Usage {
  std::string program;
  std::string description;
  std::vector<std::string> modes;
  std::vector<multiedge::Setting> settings;
};

struct Options {
  std::string mode;
  /// A measurement is made for each.
  std::vector<std::size_t> sizes;
  double seconds = 0.5;
  bool json = false;

  /// False if the help was asked for, which only the node that `speaks` prints.
  /// Throws `std::invalid_argument`.
  bool parse(const Usage& usage, int argc, char** argv, bool speaks);
};

}  // namespace bench

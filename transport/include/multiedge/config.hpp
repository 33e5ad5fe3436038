// The transport's run-time settings.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "multiedge/setting.hpp"

namespace multiedge {

struct Config {
  std::string link_type = "packet";
  /// Interface names, separated by commas; a link each. No default picks one. A UDP link may name
  /// an interface more than once, as in `lo,lo`.
  std::string nics;
  std::string ordering = "relaxed";
  std::string scheduler = "srr";
  /// The links' relative speeds, separated by commas. Empty: what the NICs report.
  std::string weights;
  /// Threads of this node that compute, which the placement leaves cores for.
  std::int64_t threads = 1;

  /// The definitions, bound to this object's fields.
  std::vector<Setting> settings();
};

}  // namespace multiedge

// Which profiles the user has asked for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "multiedge/setting.hpp"

namespace edgedsm::command {

struct ProfilePlan {
  bool sharing = false;
  std::string trace;
  std::int64_t trace_events = 1'000'000;
  std::string pcap;

  std::vector<multiedge::Setting> settings();
};

}  // namespace edgedsm::command

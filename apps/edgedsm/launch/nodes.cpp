#include "launch/nodes.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "system.hpp"

namespace edgedsm::command {

void wait_for(std::vector<pollfd>& polled, double longest_seconds) {
  const auto ms = static_cast<int>(std::ceil(std::clamp(longest_seconds, 0.0, 3600.0) * 1000));
  if (::poll(polled.data(), polled.size(), ms) < 0 && errno != EINTR) {
    checked(-1, "cannot wait for the nodes");
  }
}

double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace edgedsm::command

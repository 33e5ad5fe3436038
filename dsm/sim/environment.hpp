// What the layers link against in place of Linux: failure, and memory for their tables.
#pragma once

#include <functional>
#include <string>

namespace edgedsm::simulated {

/// The seed that is running, which a failure or a crash names.
struct CurrentSeed {
  std::uint64_t seed = 0;
  std::string library{};
  std::function<std::string()> describe;
};
inline CurrentSeed current_seed;

/// Maps the addresses of the simulated heap, and makes a crash name its seed.
void set_up_process();

}  // namespace edgedsm::simulated

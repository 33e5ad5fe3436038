// Runs a `Script` on the DSM, and compares every read with the sequential model.
#pragma once

#include <cstdint>

namespace conformance {

inline constexpr int max_random_workers = 128;

/// From `main`. On a wrong read, prints the seed and the place, and exits with 1.
void run_random_program(std::uint64_t seed, int workers);

}  // namespace conformance

// On AArch64 the compiler chooses the width of a branch, and of the entries of a `switch` table, by
// the distances in its own code. Our replacements make those longer.
#pragma once

#include <string>
#include <string_view>

namespace edgedsm::toolchain {

/// Gives each such table entries of four bytes, and each branch that may no longer reach its label
/// a longer form. Lines keep their numbers.
std::string widen_aarch64_distances(std::string_view text);

}  // namespace edgedsm::toolchain

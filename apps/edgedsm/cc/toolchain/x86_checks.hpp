// The checks around a `volatile` access on x86-64. Their other side is
// dsm/runtime/right_checks.hpp.
#pragma once

#include "cc/toolchain/assembly.hpp"

namespace edgedsm::toolchain {

/// As `Dialect::checked`.
std::optional<std::string> with_x86_checks(const Statement& statement, const VolatileUse& use);

}  // namespace edgedsm::toolchain

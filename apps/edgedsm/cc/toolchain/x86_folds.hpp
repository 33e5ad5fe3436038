// Floating-point atomics on x86-64 that can run in one step at their word's home.
#pragma once

#include "cc/toolchain/assembly.hpp"

namespace edgedsm::toolchain {

/// No processor adds to a floating-point word atomically. So the compiler loads the word, computes
/// and calls a compare-and-swap, and loops if that fails. Nodes that do so at once must take turns.
///
/// For the call that makes such a load, this returns code that has the library do all three steps.
/// It then goes on as if the compare-and-swap had succeeded at its first try. For the call of a
/// compare-and-swap it adds the label that this needs. It is empty for anything else.
std::optional<std::string> with_x86_fold(const Statement& statement, const Sequel& sequel);

}  // namespace edgedsm::toolchain

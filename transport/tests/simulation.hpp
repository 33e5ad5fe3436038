// The simulation, with names for the two nodes that most tests use.
#pragma once

#include "sim/simulation.hpp"

namespace multiedge::test {

inline constexpr NodeId first = node_id(0);
inline constexpr NodeId second = node_id(1);

}  // namespace multiedge::test

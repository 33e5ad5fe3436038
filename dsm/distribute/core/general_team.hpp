// A team that lasts for one region.
#pragma once

#include "core/membership.hpp"

namespace edgedsm::distribute {

/// For any caller at any time: it starts and joins its threads, and a manager counts the arrivals
/// at its barrier.
void run_general_team(int size, const Order& order, std::size_t stack_bytes);

}  // namespace edgedsm::distribute

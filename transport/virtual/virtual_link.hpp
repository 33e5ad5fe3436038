// A link onto the modelled network.
#pragma once

#include "link/link.hpp"

namespace multiedge::virtual_time {

std::unique_ptr<Link> open_virtual_link(std::size_t number, bool has_runs);

}  // namespace multiedge::virtual_time

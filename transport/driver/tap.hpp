// A link that also posts each frame that it has sent to the launcher.
#pragma once

#include <memory>

#include "link/link.hpp"
#include "multiedge/job.hpp"

namespace multiedge {

/// Gives `link` itself unless the launcher wants a capture. `number` is its place among the links.
std::unique_ptr<Link> tap_if_wanted(std::unique_ptr<Link> link, std::size_t number, Job& job);

}  // namespace multiedge

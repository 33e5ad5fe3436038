// `--protocol PATH.so`.
#pragma once

#include <memory>
#include <string>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

/// The library stays loaded for as long as the process lives. Throws with the cause.
std::unique_ptr<Protocol> load_protocol(const std::string& path, const Services& services);

}  // namespace edgedsm

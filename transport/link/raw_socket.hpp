// Packet sockets for a process that need not hold CAP_NET_RAW itself.
#pragma once

#include <string>

#include "link/system.hpp"

namespace multiedge {

/// A filtered packet socket that is not bound, and so receives nothing yet. Without the capability
/// it comes from the program `helper` or, if that is empty, from the one that is installed with
/// this library. Throws with the cause and the cure.
Descriptor open_raw_socket(const std::string& helper);

}  // namespace multiedge

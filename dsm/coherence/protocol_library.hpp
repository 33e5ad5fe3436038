// `--protocol PATH.so` and `--policy PATH.so`. A library stays loaded for as long as the process
// lives. Both functions throw with the cause.
#pragma once

#include <memory>
#include <string>

#include "coherence/policy/policy.hpp"
#include "edgedsm/protocol.hpp"

namespace edgedsm {

std::unique_ptr<Protocol> load_protocol(const std::string& path, const ProtocolParts& parts);

/// The default policy's, if `path` is empty.
PolicyMaker policy_maker(const std::string& path, Options& options, Counters& counters, NodeId self,
                         std::size_t nodes);

}  // namespace edgedsm

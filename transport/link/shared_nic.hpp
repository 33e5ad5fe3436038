// An Ethernet link whose NIC other nodes use too. A switch never sends a frame back to the port it
// came from, so frames for those nodes go over a second link, on loopback.
#pragma once

#include "link/link.hpp"

namespace multiedge {

/// `mates` has, for each node that shares the NIC, the address of its `loop`; for others, zero.
std::unique_ptr<Link> share_nic(std::unique_ptr<Link> nic, std::unique_ptr<Link> loop,
                                std::vector<LinkAddress> mates);

/// Equal for processes that see the same interfaces: one boot of one kernel, one network namespace.
std::string network_identity();

}  // namespace multiedge

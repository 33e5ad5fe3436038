// A private cluster on this machine: a network namespace a node, a veth a link, a bridge a rail.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "cluster.hpp"
#include "lab/plan.hpp"
#include "multiedge/config.hpp"

namespace edgedsm::command {

/// Builds the lab, moves the calling process into the namespace of its switches, and names the
/// links in `transport`. Where only loopback is to be had it says so, or refuses what is `given`.
/// `plan.lab` then says which it was.
std::unique_ptr<Cluster> build_lab(LabPlan& plan, std::size_t nodes,
                                   const std::set<std::string>& given,
                                   multiedge::Config& transport);

}  // namespace edgedsm::command

// What a node offers its peers. It is filled in before the node starts, and fixed after that.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "engine/page_mover.hpp"
#include "engine/regions.hpp"
#include "multiedge/endpoint.hpp"

namespace multiedge {

struct Services {
  Regions regions;
  std::array<std::function<void(NodeId, ConstBytes)>, max_handlers> handlers;
  std::function<void(NodeId, RemoteAddress, std::uint64_t)> notified;
  LockEvents lock_events;
  std::function<void(NodeId, Status)> failed;

  std::optional<PageMover> page_mover;  ///< in copy mode `map`
  bool discards_long_writes = false;    ///< in copy mode `nocp`
};

}  // namespace multiedge

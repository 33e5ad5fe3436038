// What a node offers its peers. It is filled in before the node starts, and fixed after that.
#pragma once

#include <array>
#include <functional>

#include "multiedge/endpoint.hpp"
#include "node/page_mover.hpp"
#include "node/regions.hpp"

namespace multiedge {

struct Services {
  Regions regions;
  std::array<std::function<void(NodeId, ConstBytes)>, max_handlers> handlers;
  std::function<void(NodeId, RemoteAddress, std::uint64_t)> notified;
  LockEvents lock_events;
  std::function<void(NodeId, Status)> failed;
  /// Called when the time given to `Node::set_alarm` has come.
  std::function<void()> alarm;
  /// Tells the user that the transport has had to take a slower way.
  std::function<void(std::string_view line)> notice;

  /// Whether operations are taken even when the queue is full, as those of callbacks always are.
  bool allows_overshoot = false;

  const PageMover* page_mover = nullptr;  ///< in copy mode `map`
  bool discards_long_writes = false;      ///< in copy mode `nocp`
};

}  // namespace multiedge

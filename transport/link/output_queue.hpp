// The model of a NIC or a switch port that the simulator and virtual time share: a bounded queue in
// front of an Ethernet link. Sizes of frames count from after the Ethernet header.
#pragma once

#include <algorithm>

#include "core/units.hpp"

namespace multiedge {

inline constexpr std::size_t ethernet_header_bytes = 14;

/// How long a frame occupies a link. A rate of zero stands for a link with no limit.
inline Time wire_time(std::size_t frame_bytes, double bits_per_second) {
  constexpr std::size_t preamble_checksum_and_gap = 24;
  if (bits_per_second == 0) return {};
  const std::size_t bytes = frame_bytes + ethernet_header_bytes + preamble_checksum_and_gap;
  return std::chrono::round<Time>(
      std::chrono::duration<double>(static_cast<double>(bytes) * 8 / bits_per_second));
}

/// A queue's whole state is `free_at`, the time at which its link has sent all that it holds. The
/// caller keeps that, since virtual time has it in memory that the nodes share.
struct OutputQueue {
  double bits_per_second;
  std::size_t buffer_bytes;
  /// How much of its idle time the link can make up for, as a token bucket does.
  Time burst{};

  /// Whether a frame can join the queue at `now`. A host holds back one that cannot.
  bool has_room(Time free_at, Time now) const {
    return bits_per_second == 0 || free_at - now <= wire_time(buffer_bytes, bits_per_second);
  }

  /// Whether a switch keeps a frame that comes at `now`. `drift` is a random number from 0 to 1,
  /// which stands for the drift of real clocks. Without it, a sender at exactly the port's rate
  /// would take every place that comes free in a full queue, and the others would starve.
  bool admits(Time free_at, Time now, std::size_t frame_bytes, double drift) const {
    const auto early = wire_time(frame_bytes, bits_per_second) * drift;
    return has_room(free_at, now - std::chrono::duration_cast<Time>(early));
  }

  /// Queues a frame at `now`, and returns the time at which it has passed the link.
  Time pass(Time& free_at, Time now, std::size_t frame_bytes) const {
    free_at = std::max(free_at, now - burst) + wire_time(frame_bytes, bits_per_second);
    return std::max(free_at, now);
  }
};

}  // namespace multiedge

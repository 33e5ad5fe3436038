// Gathers consecutive frames for one link into a run, which the kernel takes as one packet.
#pragma once

#include "core/outbox.hpp"

namespace multiedge {

/// A NIC cuts a packet at equal distances, so all frames of a run but the last must have one
/// length. Frames that fall a little short of it are padded.
class Run {
 public:
  /// A frame is closed when fewer than 256 bytes and a record's head would fit, so this lets all
  /// full frames share runs.
  static constexpr std::size_t most_padding_bytes = 256 + sizeof(wire::Record);

  std::size_t frames() const { return frames_; }
  Outgoing& last() const { return *last_; }
  /// Whether a frame of that size may follow, on a link that adds `envelope_bytes` to each.
  bool admits(std::size_t frame_bytes, std::size_t envelope_bytes) const;
  void add(Outgoing& frame);
  /// Moves the frames to the outbox, and leaves the run empty.
  Outbox::Ticket close(Outbox& outbox);

 private:
  Outgoing* first_ = nullptr;
  Outgoing* last_ = nullptr;
  std::size_t frames_ = 0;
  std::size_t shortest_bytes_ = 0;
  std::size_t longest_bytes_ = 0;
};

}  // namespace multiedge

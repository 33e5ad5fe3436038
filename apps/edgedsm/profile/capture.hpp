// The frames that the nodes sent, as one capture file in order of time.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "multiedge/feed.hpp"
#include "system.hpp"

namespace edgedsm::command {

class Capture {
 public:
  static constexpr std::size_t max_frames = std::size_t{16} << 20;
  static constexpr std::uint64_t max_bytes = std::uint64_t{16} << 30;

  /// The frames wait in the file `spool` until the end.
  explicit Capture(Descriptor spool) : spool_(std::move(spool)) {}

  void take(std::size_t node, std::string_view post);
  void write(std::FILE* stream);
  /// What the file lacks, and why. Empty if it is whole.
  std::string loss() const;

 private:
  struct Frame {
    multiedge::CapturedFrame head;
    std::uint64_t offset;
    std::uint32_t bytes;
    std::uint16_t from;
  };

  Descriptor spool_;
  std::uint64_t spooled_bytes_ = 0;
  std::vector<Frame> frames_;
  std::uint64_t lost_frames_ = 0;
  std::string cause_of_loss_;
};

}  // namespace edgedsm::command

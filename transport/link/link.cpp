#include "link/link.hpp"

#include <poll.h>

#include <algorithm>
#include <utility>

namespace multiedge {

std::string_view name_of(Runs runs) {
  return runs == Runs::whole ? "whole" : runs == Runs::cut ? "cut" : "off";
}

Runs runs_named(std::string_view name) {
  return name == "whole" ? Runs::whole : name == "cut" ? Runs::cut : Runs::off;
}

bool Inlet::has_frames() {
  return std::ranges::any_of(descriptors_, [](int descriptor) {
    pollfd queue{descriptor, POLLIN, 0};
    return poll(&queue, 1, 0) < 0 || (queue.revents & POLLIN) != 0;
  });
}

void Link::stand_for(const Link& inner) {
  facts_ = inner.facts_;
  descriptors_ = inner.descriptors_;
  more_inlets_ = inner.more_inlets_;
}

std::uint32_t link_window(std::size_t capacity_frames, std::size_t senders, std::size_t widest) {
  // Half of the ring is left for reports and probes.
  const std::size_t share = capacity_frames / 2 / std::max<std::size_t>(senders, 1);
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(share, 2, widest));
}

std::size_t flatten(std::byte* to, ConstBytes prefix, const Link::Frame& frame) {
  std::byte* end = wire::put(to, prefix);
  for (const ConstBytes part : frame.parts) end = wire::put(end, part);
  return static_cast<std::size_t>(end - to);
}

void ReceivedFrames::add(ConstBytes packet, std::size_t frame_bytes) {
  const std::size_t first = count_;
  // Only a stranger's packets can hold more frames than there is room for.
  while (count_ < frames_.size()) {
    frames_[count_] =
        frame_bytes != 0 ? packet.first(std::min(frame_bytes, packet.size())) : packet;
    packet = packet.subspan(frames_[count_++].size());
    if (packet.empty()) break;
  }
  if (count_ - first < 2) return;
  ++runs_;
  run_frames_ += count_ - first;
}

Inlet::Received ReceivedFrames::batch(bool drained) {
  return {.frames = std::span(frames_).subspan(released_, size()),
          .drained = drained,
          .runs = std::exchange(runs_, 0),
          .run_frames = std::exchange(run_frames_, 0)};
}

void ReceivedFrames::release(std::size_t frames) {
  released_ += frames;
  if (empty()) count_ = released_ = 0;
}

}  // namespace multiedge

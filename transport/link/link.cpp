#include "link/link.hpp"

#include <poll.h>

#include <algorithm>

#include "wire/format.hpp"

namespace multiedge {

bool Link::has_frames() {
  pollfd link{facts_.descriptor, POLLIN, 0};
  return poll(&link, 1, 0) < 0 || (link.revents & POLLIN) != 0;
}

std::uint32_t link_window(std::size_t capacity_frames, std::size_t senders,
                          std::size_t frame_bytes) {
  // Half of the ring is left for reports and probes.
  const std::size_t share = capacity_frames / 2 / std::max<std::size_t>(senders, 1);
  const std::size_t most = widest_link_window(frame_bytes);
  return static_cast<std::uint32_t>(std::clamp<std::size_t>(share, 2, most));
}

std::size_t flatten(std::byte* to, ConstBytes prefix, const Link::Frame& frame) {
  std::byte* end = wire::put(to, prefix);
  for (const ConstBytes part : frame.parts) end = wire::put(end, part);
  return static_cast<std::size_t>(end - to);
}

}  // namespace multiedge

// `--secure`: AES-256-GCM around every frame of another link. docs/security.md has the layout.
#pragma once

#include "link/link.hpp"
#include "link/secrets.hpp"

namespace multiedge {

/// What precedes and what follows a frame's ciphertext.
inline constexpr std::size_t seal_head_bytes = 16;
inline constexpr std::size_t seal_tag_bytes = 16;

/// `rail` is the link's number, the same on every node. A frame that is forged, changed, replayed
/// or meant for another node, rail or job is received as an empty one.
std::unique_ptr<Link> seal_link(std::unique_ptr<Link> inner, const Key& key, NodeId self,
                                std::size_t rail);

}  // namespace multiedge

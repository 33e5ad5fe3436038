// What the nodes of a job agree on before the first frame, and tell each other after the last.
#pragma once

#include <vector>

#include "core/context.hpp"
#include "link/link.hpp"
#include "multiedge/config.hpp"
#include "multiedge/job.hpp"

namespace multiedge {

struct Agreement {
  Tuning tuning;
  std::vector<Terms> terms;
};

/// Collective: also tells each link where its peers are. Throws if the nodes do not fit together.
Agreement shake_hands(Job& job, const Job::Key& key, const Config& config,
                      std::span<Link* const> links, int crowding);

/// Collective: given the frames sent to each node, returns how many all nodes have sent to this
/// one.
std::uint64_t exchange_frame_counts(Job& job, std::span<const std::uint64_t> sent_to);

}  // namespace multiedge

// How the protocol gets its policy. The interface itself is public: edgedsm/policy.hpp.
#pragma once

#include <memory>

#include "base/tuning.hpp"
#include "coherence/page_state.hpp"
#include "edgedsm/policy.hpp"

namespace edgedsm {

static_assert(Plan::capacity >= max_read_ahead + 192, "a stream's window, and history's pages");

using PolicyMaker = std::function<std::unique_ptr<Policy>(const PageView&, const Tuning&)>;

std::unique_ptr<Policy> make_default_policy(const PageView& pages, const Tuning& tuning);

}  // namespace edgedsm

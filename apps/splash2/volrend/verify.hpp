#pragma once

#include <cstdint>
#include <span>

#include "classify.hpp"
#include "view.hpp"

namespace volrend {

/// Checks every frame in `film`, using only `main`'s private maps. Returns the exit status.
int verify(const MapsView& maps, const Animation& animation, bool adaptive,
           std::span<std::uint8_t> film);

}  // namespace volrend

#pragma once

#include <span>

#include "grid.hpp"
#include "tracer.hpp"

namespace raytrace {

/// Checks the picture, using only `main`'s private copy of the scene. Returns the exit status.
int verify(const Settings& settings, const GridView& scene, std::span<const Pixel> picture);

}  // namespace raytrace

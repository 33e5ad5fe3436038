// The .geo file: objects made of spheres, polygons or triangles.
#pragma once

#include "input.hpp"
#include "model.hpp"

namespace raytrace {

/// Applies `transform`, then fits the model into the unit cube. Faces with no area are dropped.
Model read_geo(splash::TextReader& text, const Transform& transform);

}  // namespace raytrace

#pragma once

#include <span>

#include "bsp.hpp"
#include "element.hpp"
#include "image.hpp"
#include "rooms.hpp"

namespace radiosity {

/// The solved scene from the model's viewpoint, shaded smoothly between the leaves' corners.
graphics::Image take_picture(const Model& model, const BspView& bsp,
                             std::span<const Element> roots);

}  // namespace radiosity

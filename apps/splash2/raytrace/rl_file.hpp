#pragma once

#include <string>

#include "image.hpp"

namespace raytrace {

/// The original's picture format: big-endian 32-bit width and height, then for each row runs of
/// four bytes: red, green, blue and length - 1.
void write_rl(const std::string& path, const graphics::Image& image);

}  // namespace raytrace

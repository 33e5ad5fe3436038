// A unit normal in 15 bits: x and y in 7 each, and the sign of z. It indexes the shading table.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "vector.hpp"

namespace volrend {

using graphics::Vec3;
using NormalCode = std::uint16_t;

constexpr int normal_codes = 1 << 15;
constexpr int normal_steps = 63;

inline NormalCode encode_normal(const Vec3& normal) {
  const auto step = [](double part) {
    return static_cast<int>((part + 1) * 2 * normal_steps + 1) / 2;
  };
  return (normal[2] < 0) << 14 | step(normal[1]) << 7 | step(normal[0]);
}

inline Vec3 decode_normal(NormalCode code) {
  const double x = (code & 127) / double{normal_steps} - 1;
  const double y = (code >> 7 & 127) / double{normal_steps} - 1;
  const double z = std::sqrt(std::max(0.0, 1 - x * x - y * y));
  return unit(Vec3{x, y, code >> 14 ? -z : z});
}

}  // namespace volrend

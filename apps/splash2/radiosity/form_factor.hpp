// How much of one element's light reaches another.
#pragma once

#include "element.hpp"

namespace radiosity {

/// Whether some of each lies in front of the other.
bool face_each_other(const Element& one, const Element& other);

struct FormFactor {
  float mean;
  float spread;
};

/// Taken at four points of the receiver, with each quarter of the source as a disc.
FormFactor form_factor(const Element& receiver, const Element& source);

/// Of ten rays between the two, the share that `blocked(from, to)` lets through. A ray that would
/// leave or reach the back of either carries no light anyway, and is not counted.
template <class Blocked>
float visibility(const Element& receiver, const Element& source, Blocked&& blocked) {
  constexpr int rays = 10;
  // Spread over a triangle, and a little irregular so that rays do not graze the edges in a room.
  static constexpr double places[rays][2] = {
      {0.1013, 0.0971}, {0.3347, 0.1109}, {0.5623, 0.0937}, {0.7919, 0.1061}, {0.1087, 0.3299},
      {0.3371, 0.3259}, {0.5669, 0.3319}, {0.0953, 0.5701}, {0.3271, 0.5647}, {0.1039, 0.7993}};
  int cast = 0;
  int clear = 0;
  for (int ray = 0; ray < rays; ++ray) {
    const double* start = places[ray];
    const double* end = places[(3 * ray + 5) % rays];
    const Vec3 from = receiver.triangle.point(start[0], start[1]);
    const Vec3 to = source.triangle.point(end[0], end[1]);
    if (dot(to - from, receiver.normal) <= 0 || dot(from - to, source.normal) <= 0) continue;
    ++cast;
    clear += !blocked(from, to);
  }
  return cast == 0 ? 0 : static_cast<float>(clear) / static_cast<float>(cast);
}

}  // namespace radiosity

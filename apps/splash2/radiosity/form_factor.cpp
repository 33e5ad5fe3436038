#include "form_factor.hpp"

#include <algorithm>
#include <numbers>

namespace radiosity {
namespace {

std::array<Vec3, 4> centres_of_quarters(const Triangle& triangle) {
  return {triangle.point(1. / 6, 1. / 6), triangle.point(4. / 6, 1. / 6),
          triangle.point(1. / 6, 4. / 6), triangle.point(2. / 6, 2. / 6)};
}

Plane plane_of(const Element& element) {
  return {element.normal, dot(element.normal, element.triangle.corners[0])};
}

}  // namespace

bool face_each_other(const Element& one, const Element& other) {
  return one.triangle.reaches_in_front_of(plane_of(other)) &&
         other.triangle.reaches_in_front_of(plane_of(one));
}

FormFactor form_factor(const Element& receiver, const Element& source) {
  const std::array<Vec3, 4> discs = centres_of_quarters(source.triangle);
  const double disc_area = source.area / 4;
  double sum = 0;
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  for (const Vec3& point : centres_of_quarters(receiver.triangle)) {
    double at_point = 0;
    for (const Vec3& disc : discs) {
      // Each of these two is a cosine times the distance.
      const Vec3 path = disc - point;
      const double arriving = dot(path, receiver.normal);
      const double leaving = -dot(path, source.normal);
      if (arriving <= 0 || leaving <= 0) continue;
      const double squared = dot(path, path);
      at_point +=
          arriving * leaving * disc_area / (squared * (std::numbers::pi * squared + disc_area));
    }
    sum += at_point;
    least = std::min(least, at_point);
    most = std::max(most, at_point);
  }
  return {static_cast<float>(sum / 4), static_cast<float>(most - least)};
}

}  // namespace radiosity

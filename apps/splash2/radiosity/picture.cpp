#include "picture.hpp"

#include <algorithm>
#include <cmath>

namespace radiosity {
namespace {

constexpr int picture_width = 800;
constexpr int picture_height = 600;
constexpr double focal_length_pixels = 480;
constexpr double beyond_any_room = 1e5;
constexpr double display_gamma = 2.2;

/// Positive inside the element, and greatest at its centre.
double depth_inside(const Element& element, const Vec3& point) {
  const Vec3 weights = element.triangle.weights_of(point);
  return std::min({weights[0], weights[1], weights[2]});
}

Colour radiosity_at(const Element& element, const Vec3& point) {
  if (element.children != nullptr) {
    const Element* holder = std::max_element(
        element.children, element.children + 4, [&](const Element& one, const Element& other) {
          return depth_inside(one, point) < depth_inside(other, point);
        });
    return radiosity_at(*holder, point);
  }
  const Vec3 weights = element.triangle.weights_of(point);
  Colour blend{};
  for (int corner = 0; corner < 3; ++corner) {
    blend += element.corner_radiosity[corner] * weights[corner];
  }
  return blend;
}

}  // namespace

graphics::Image take_picture(const Model& model, const BspView& bsp,
                             std::span<const Element> roots) {
  const Vec3 forward = unit(model.looking_at - model.eye);
  const Vec3 right = unit(cross(Vec3{0, 1, 0}, forward));
  const Vec3 down = cross(right, forward);
  graphics::Image image{picture_width, picture_height, graphics::Channels::rgb};
  for (int y = 0; y < picture_height; ++y) {
    for (int x = 0; x < picture_width; ++x) {
      const Vec3 sight =
          unit(forward * focal_length_pixels + right * (x - (picture_width - 1) / 2.0) +
               down * (y - (picture_height - 1) / 2.0));
      const auto seen = bsp.first_crossing(model.eye, model.eye + sight * beyond_any_room);
      const Colour colour = seen ? radiosity_at(roots[seen->patch], seen->point) : Colour{};
      for (const double part : colour.axes) {
        image.samples.push_back(
            graphics::to_level(std::pow(std::max(part, 0.0), 1 / display_gamma)));
      }
    }
  }
  return image;
}

}  // namespace radiosity

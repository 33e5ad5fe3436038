#include "geo_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <utility>

namespace raytrace {
namespace {

constexpr int most_primitives = 2'000'000;
constexpr int most_corners = 8'000'000;
constexpr int most_corners_of_a_face = 10'000;
constexpr double largest_coordinate = 1e12;

class GeoReader {
 public:
  GeoReader(splash::TextReader& text, const Transform& transform)
      : text_(text), transform_(transform) {}

  Model read() {
    skip_opening_comment();
    do {
      read_object();
    } while (!text_.at_end());
    return std::move(model_);
  }

 private:
  void skip_opening_comment() {
    if (!text_.peek_token().value_or("").starts_with('#')) return;
    text_.skip_past('#');
    if (!text_.skip_past('#')) text_.fail("the opening comment has no closing #");
  }

  void read_object() {
    const std::string_view keyword = text_.word("`object`");
    if (!splash::equals_ignoring_case(keyword, "object")) {
      text_.fail(fmt::format("expected `object`, not {}", splash::quoted(keyword)));
    }
    text_.word("the object's name");
    read_material();

    const std::string_view type = text_.word("the type of element");
    const auto is = [&](const char* letter) { return splash::equals_ignoring_case(type, letter); };
    if (!is("s") && !is("p") && !is("t")) {
      text_.fail(
          fmt::format("the type of element must be s, p or t, not {}", splash::quoted(type)));
    }
    const std::size_t count = text_.integer("the number of elements", 0, most_primitives);
    if (model_.primitives.size() + count > most_primitives) {
      text_.fail(fmt::format("a scene may have at most {} elements", most_primitives));
    }
    if (is("s")) {
      read_spheres(count);
    } else {
      read_mesh(count, is("t"));
    }
  }

  void read_material() {
    Material material{};
    material.colour = triple("a part of the front colour", 0, 1e3);
    triple("a part of the back colour", 0, 1e3);
    material.diffuse = text_.real("the diffuse coefficient", 0, 1e3);
    material.specular = text_.real("the specular coefficient", 0, 1e3);
    material.transmission = text_.real("the transmission coefficient", 0, 1e3);
    material.refractive_index =
        text_.real("the refractive index", material.transmission > 0 ? 1e-3 : 0, 1e3);
    material.exponent = text_.real("the specular exponent", 0, 1e6);
    for (int unused = 0; unused < 4; ++unused) {
      text_.integer("each of the four integers after the material", INT_MIN, INT_MAX);
    }
    model_.materials.push_back(material);
  }

  void read_spheres(std::size_t count) {
    const double growth = std::cbrt(std::abs(transform_.determinant()));
    for (std::size_t sphere = 0; sphere < count; ++sphere) {
      const Vec3 centre = point();
      const double radius = text_.real("a sphere's radius", 0, largest_coordinate);
      model_.primitives.push_back({.centre_or_normal = centre,
                                   .radius_or_offset = radius * growth,
                                   .material = current_material(),
                                   .shape = Shape::sphere});
    }
  }

  void read_mesh(std::size_t faces, bool triangles) {
    const int vertex_count = text_.integer("the number of vertices", 3, most_corners);
    const bool face_normals = either("pny", "pnn");
    const bool vertex_normals = triangles && either("vny", "vnn");
    std::vector<Corner> vertices;
    while (std::ssize(vertices) < vertex_count) {
      vertices.push_back({point(), vertex_normals ? normal() : Vec3{}});
    }
    for (std::size_t face = 0; face < faces; ++face) {
      const int size = triangles ? 3 : text_.integer("a polygon's size", 3, most_corners_of_a_face);
      if (model_.corners.size() + size > most_corners) {
        text_.fail(fmt::format("a scene's faces may have at most {} corners", most_corners));
      }
      const Vec3 face_normal = face_normals ? normal() : Vec3{};
      model_.primitives.push_back(
          {.material = current_material(),
           .first_corner = static_cast<std::uint32_t>(model_.corners.size()),
           .corner_count = static_cast<std::uint16_t>(size),
           .shape = vertex_normals ? Shape::smooth_triangle : Shape::flat_face});
      for (int corner = 0; corner < size; ++corner) {
        const Corner& vertex = vertices[text_.integer("a vertex index", 0, vertex_count - 1)];
        model_.corners.push_back({vertex.position, vertex_normals ? vertex.normal : face_normal});
      }
    }
  }

  std::uint32_t current_material() const { return model_.materials.size() - 1; }

  Vec3 triple(std::string_view what, double least, double most) {
    Vec3 values;
    for (double& value : values.axes) value = text_.real(what, least, most);
    return values;
  }
  Vec3 coordinates() { return triple("a coordinate", -largest_coordinate, largest_coordinate); }
  Vec3 point() { return transform_.of_point(coordinates()); }
  Vec3 normal() { return transform_.of_normal(coordinates()); }

  bool either(std::string_view yes, std::string_view no) {
    const std::string choice = fmt::format("{} or {}", yes, no);
    const std::string_view word = text_.word(choice);
    if (splash::equals_ignoring_case(word, yes)) return true;
    if (splash::equals_ignoring_case(word, no)) return false;
    text_.fail(fmt::format("expected {}, not {}", choice, splash::quoted(word)));
  }

  splash::TextReader& text_;
  const Transform& transform_;
  Model model_;
};

/// Maps the least coordinate on any axis to 0 and the greatest to 1. False if they are the same.
bool fit_into_unit_cube(Model& model) {
  Box box;
  for (const Primitive& each : model.primitives) box.include(bounds_of(model.view(), each));
  const double least = std::min({box.low[0], box.low[1], box.low[2]});
  const double extent = std::max({box.high[0], box.high[1], box.high[2]}) - least;
  if (extent < 1e-30) return false;
  const auto fitted = [&](const Vec3& point) {
    const Vec3 shifted = point - graphics::all_axes(least);
    return Vec3{shifted[0] / extent, shifted[1] / extent, shifted[2] / extent};
  };
  for (Corner& corner : model.corners) corner.position = fitted(corner.position);
  for (Primitive& primitive : model.primitives) {
    if (primitive.shape != Shape::sphere) continue;
    primitive.centre_or_normal = fitted(primitive.centre_or_normal);
    primitive.radius_or_offset /= extent;
  }
  return true;
}

/// Finds a face's plane, and moves any corner that is off it onto it. False if it has no area.
bool set_plane(Primitive& face, std::span<Corner> corners) {
  const Vec3 anchor = corners[0].position;
  Vec3 area{};
  for (std::size_t corner = 2; corner < corners.size(); ++corner) {
    area += cross(corners[corner - 1].position - anchor, corners[corner].position - anchor);
  }
  if (length(area) < 1e-18) return false;
  const Vec3 normal = unit(area);
  const Vec3 sizes = magnitudes(normal);
  const int axis = std::max_element(sizes.axes, sizes.axes + 3) - sizes.axes;
  face.centre_or_normal = normal;
  face.radius_or_offset = dot(normal, anchor);
  face.facing_axis = axis;
  for (Corner& corner : corners) {
    const double off_plane = dot(normal, corner.position - anchor);
    if (std::abs(off_plane) > 1e-12) corner.position[axis] -= off_plane / normal[axis];
    if (corner.normal == Vec3{}) corner.normal = normal;
  }
  return true;
}

void set_planes(Model& model) {
  std::vector<Primitive> kept;
  for (Primitive primitive : model.primitives) {
    const auto corners =
        std::span(model.corners).subspan(primitive.first_corner, primitive.corner_count);
    if (primitive.shape == Shape::sphere || set_plane(primitive, corners)) {
      kept.push_back(primitive);
    }
  }
  model.primitives = std::move(kept);
}

}  // namespace

Model read_geo(splash::TextReader& text, const Transform& transform) {
  Model model = GeoReader(text, transform).read();
  const bool has_size = fit_into_unit_cube(model);
  set_planes(model);
  if (!has_size || model.primitives.empty()) text.fail("the scene has no element of any size");
  return model;
}

}  // namespace raytrace

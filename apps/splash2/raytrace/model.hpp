// The objects in a scene, and how a ray meets them.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "settings.hpp"

namespace raytrace {

struct Material {
  Colour colour;
  double diffuse;
  double specular;
  double transmission;
  double refractive_index;
  double exponent;
};

struct Corner {
  Vec3 position;
  /// For shading. The corners of a flat face all have the same one.
  Vec3 normal;
};

enum class Shape : std::uint8_t { sphere, flat_face, smooth_triangle };

struct Primitive {
  /// A sphere's centre and radius; or the normal of a face's plane, and its distance from 0.
  Vec3 centre_or_normal;
  double radius_or_offset;
  std::uint32_t material;
  std::uint32_t first_corner;
  std::uint16_t corner_count;
  Shape shape;
  /// The axis that is most nearly at right angles to a face.
  std::uint8_t facing_axis;
};

/// A model wherever it lies: in shared memory for the workers, in private memory for the check.
struct ModelView {
  std::span<const Material> materials;
  std::span<const Primitive> primitives;
  std::span<const Corner> corners;

  std::span<const Corner> corners_of(const Primitive& face) const {
    return corners.subspan(face.first_corner, face.corner_count);
  }
};

/// Lies within the unit cube.
struct Model {
  std::vector<Material> materials;
  std::vector<Primitive> primitives;
  std::vector<Corner> corners;

  ModelView view() const { return {materials, primitives, corners}; }
};

struct Ray {
  Vec3 origin;
  /// Of unit length.
  Vec3 direction;

  Vec3 at(double distance) const { return origin + direction * distance; }
};

/// Anything closer to a ray's origin is the surface that it is leaving.
constexpr double least_distance = 1e-8;
constexpr double never = std::numeric_limits<double>::infinity();

/// The nearest primitive found so far within `distance`.
struct Hit {
  static constexpr std::uint32_t nothing = UINT32_MAX;
  double distance;
  std::uint32_t primitive = nothing;

  bool found() const { return primitive != nothing; }
};

/// A ray towards a light can stop at the first thing that it meets.
enum class Want { nearest, any };

inline double distance_to_sphere(const Primitive& sphere, const Ray& ray) {
  const Vec3 to_centre = sphere.centre_or_normal - ray.origin;
  const double along = dot(to_centre, ray.direction);
  const Vec3 across = to_centre - ray.direction * along;
  const double squared = sphere.radius_or_offset * sphere.radius_or_offset - dot(across, across);
  if (squared <= 0) return never;
  const double half_chord = std::sqrt(squared);
  return along - half_chord > least_distance ? along - half_chord : along + half_chord;
}

/// Counts the edges to one side of the point, seen along `facing_axis`. The outline may be concave.
inline bool encloses(std::span<const Corner> outline, int facing_axis, const Vec3& point) {
  const int across = (facing_axis + 1) % 3;
  const int up = (facing_axis + 2) % 3;
  bool inside = false;
  const Vec3* previous = &outline.back().position;
  for (const Corner& corner : outline) {
    if (((*previous)[up] > point[up]) != (corner.position[up] > point[up])) {
      // Taken from its lower end, an edge gives both of its faces the same answer: no cracks.
      const bool rising = corner.position[up] > point[up];
      const Vec3& lower = rising ? *previous : corner.position;
      const Vec3& upper = rising ? corner.position : *previous;
      inside ^= (point[across] - lower[across]) * (upper[up] - lower[up]) <
                (point[up] - lower[up]) * (upper[across] - lower[across]);
    }
    previous = &corner.position;
  }
  return inside;
}

inline double distance_to_plane(const Primitive& face, const Ray& ray) {
  const double approach = dot(face.centre_or_normal, ray.direction);
  if (approach == 0) return never;
  return (face.radius_or_offset - dot(face.centre_or_normal, ray.origin)) / approach;
}

/// Improves `hit` if the ray meets this primitive sooner. The lower index wins a tie, so the order
/// in which primitives are tried does not matter.
inline void try_primitive(const ModelView& model, std::uint32_t index, const Ray& ray, Hit& hit) {
  const Primitive& primitive = model.primitives[index];
  const bool is_sphere = primitive.shape == Shape::sphere;
  const double distance =
      is_sphere ? distance_to_sphere(primitive, ray) : distance_to_plane(primitive, ray);
  if (distance > hit.distance || distance <= least_distance || distance == never) return;
  if (distance == hit.distance && index >= hit.primitive) return;
  if (is_sphere || encloses(model.corners_of(primitive), primitive.facing_axis, ray.at(distance))) {
    hit = {distance, index};
  }
}

/// The unit normal with which to shade a point on the primitive.
inline Vec3 normal_at(const ModelView& model, const Primitive& primitive, const Vec3& point) {
  if (primitive.shape == Shape::sphere) return unit(point - primitive.centre_or_normal);
  const std::span<const Corner> corners = model.corners_of(primitive);
  if (primitive.shape == Shape::flat_face) return corners[0].normal;
  Vec3 blend{};
  for (int corner = 0; corner < 3; ++corner) {
    const Vec3 opposite_area = cross(corners[(corner + 1) % 3].position - point,
                                     corners[(corner + 2) % 3].position - point);
    blend += corners[corner].normal * dot(opposite_area, primitive.centre_or_normal);
  }
  return unit(blend);
}

inline Box bounds_of(const ModelView& model, const Primitive& primitive) {
  if (primitive.shape == Shape::sphere) {
    const Vec3& centre = primitive.centre_or_normal;
    return Box{centre, centre}.padded(primitive.radius_or_offset);
  }
  Box box;
  for (const Corner& corner : model.corners_of(primitive)) {
    box.include({corner.position, corner.position});
  }
  return box;
}

}  // namespace raytrace

// Whitted's method: the colour of a pixel, from the tree of rays that starts there.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "image.hpp"
#include "model.hpp"

namespace raytrace {

struct Pixel {
  std::uint8_t red;
  std::uint8_t green;
  std::uint8_t blue;
  /// 255 once drawn, so that a black pixel differs from a missing one.
  std::uint8_t coverage;

  friend bool operator==(const Pixel&, const Pixel&) = default;
};

/// Left-handed, with +y up. The view angle spans the image's width, and pixels are square.
class Camera {
 public:
  explicit Camera(const Settings& settings)
      : eye_(settings.eye), perspective_(settings.perspective) {
    const Vec3 to_centre = settings.centre - settings.eye;
    forward_ = unit(to_centre);
    const Vec3 sideways = cross(Vec3{0, 1, 0}, forward_);
    const Vec3 right = length(sideways) > 1e-12 ? unit(sideways) : Vec3{1, 0, 0};
    // Parallel rays show as much as a perspective view does at the centre's distance.
    const double half_width = std::tan(settings.view_angle_degrees * std::numbers::pi / 360) *
                              (perspective_ ? 1 : length(to_centre));
    pixel_right_ = right * (2 * half_width / settings.width);
    pixel_down_ = cross(right, forward_) * (2 * half_width / settings.width);
    middle_x_ = settings.width / 2.0;
    middle_y_ = settings.height / 2.0;
  }

  /// (0, 0) is the top left corner of the top left pixel.
  Ray ray_through(double x, double y) const {
    const Vec3 aside = pixel_right_ * (x - middle_x_) + pixel_down_ * (y - middle_y_);
    return perspective_ ? Ray{eye_, unit(forward_ + aside)} : Ray{eye_ + aside, forward_};
  }

 private:
  Vec3 eye_;
  bool perspective_;
  Vec3 forward_;
  Vec3 pixel_right_;
  Vec3 pixel_down_;
  double middle_x_;
  double middle_y_;
};

/// `Scene` has a `model`, and finds what a ray meets with `trace(ray, reach, want)`.
template <class Scene>
class Tracer {
 public:
  Tracer(const Settings& settings, const Scene& scene)
      : settings_(settings), camera_(settings), scene_(scene) {}

  Pixel pixel(int x, int y) {
    Colour sum{};
    for (int sample = 0; sample < settings_.samples_per_pixel; ++sample) {
      // Multiples of these two irrationals spread evenly over a square, starting at its corner.
      const double across = sample * 0.7548776662466927;
      const double down = sample * 0.5698402909980532;
      const Ray ray = camera_.ray_through(x + across - static_cast<int>(across),
                                          y + down - static_cast<int>(down));
      sum += follow(ray, 1.0, 1);
    }
    const Colour mean = sum * (1.0 / settings_.samples_per_pixel);
    using graphics::to_level;
    return {to_level(mean[0]), to_level(mean[1]), to_level(mean[2]), 255};
  }

  std::int64_t rays_cast() const { return rays_cast_; }

 private:
  struct Surface {
    const Material& material;
    Vec3 point;
    /// Turned to the side from which the ray came.
    Vec3 normal;
    bool from_outside;
  };

  Hit cast(const Ray& ray, double reach, Want want) {
    ++rays_cast_;
    return scene_.trace(ray, reach, want);
  }

  /// What this ray and its descendants add to the pixel.
  Colour follow(const Ray& ray, double weight, int level) {
    const Hit hit = cast(ray, never, Want::nearest);
    if (!hit.found()) return settings_.background * weight;
    const Surface surface = surface_at(ray, hit);
    if (!settings_.shading) return surface.material.colour;

    Colour colour = light_leaving(surface, -ray.direction) * weight;
    if (level < settings_.most_levels) {
      colour += reflect(ray, surface, weight * surface.material.specular, level + 1);
      colour += refract(ray, surface, weight * surface.material.transmission, level + 1);
    }
    return colour;
  }

  Surface surface_at(const Ray& ray, const Hit& hit) const {
    const Primitive& primitive = scene_.model.primitives[hit.primitive];
    const Vec3 point = ray.at(hit.distance);
    const Vec3 normal = normal_at(scene_.model, primitive, point);
    const bool from_outside = dot(normal, ray.direction) <= 0;
    return {scene_.model.materials[primitive.material], point, from_outside ? normal : -normal,
            from_outside};
  }

  Colour light_leaving(const Surface& surface, const Vec3& to_viewer) {
    const Material& material = surface.material;
    Colour colour = settings_.ambient * material.colour;
    for (const Light& light : std::span(settings_.lights, settings_.light_count)) {
      const Vec3 to_light = unit(light.position - surface.point);
      const double facing = dot(surface.normal, to_light);
      if (facing <= 0 || in_shadow({surface.point, to_light}, light)) continue;
      Colour reflected = material.colour * (material.diffuse * facing);
      if (material.specular > 0) {
        const double alignment = dot(surface.normal, unit(to_light + to_viewer));
        reflected += graphics::all_axes(material.specular *
                                        std::pow(std::max(alignment, 0.0), material.exponent));
      }
      colour += light.colour * reflected;
    }
    return colour;
  }

  bool in_shadow(const Ray& to_light, const Light& light) {
    return settings_.shadows && light.casts_shadows &&
           cast(to_light, length(light.position - to_light.origin), Want::any).found();
  }

  Colour reflect(const Ray& ray, const Surface& surface, double weight, int level) {
    if (weight <= settings_.least_weight) return {};
    const Vec3 mirrored = ray.direction - surface.normal * (2 * dot(ray.direction, surface.normal));
    return follow({surface.point, unit(mirrored)}, weight, level);
  }

  /// By Snell's law. Past the critical angle there is no refracted ray.
  Colour refract(const Ray& ray, const Surface& surface, double weight, int level) {
    if (weight <= settings_.least_weight) return {};
    const double index = surface.material.refractive_index;
    const double ratio = surface.from_outside ? 1 / index : index;
    const double cos_in = -dot(ray.direction, surface.normal);
    const double cos_out_squared = 1 - ratio * ratio * (1 - cos_in * cos_in);
    if (cos_out_squared < 0) return {};
    const Vec3 bent =
        ray.direction * ratio + surface.normal * (ratio * cos_in - std::sqrt(cos_out_squared));
    return follow({surface.point, unit(bent)}, weight, level);
  }

  const Settings& settings_;
  const Camera camera_;
  const Scene scene_;
  std::int64_t rays_cast_ = 0;
};

}  // namespace raytrace

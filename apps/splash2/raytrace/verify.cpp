#include "verify.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "harness.hpp"

namespace raytrace {
namespace {

/// Tries every primitive for every ray.
struct BruteForce {
  ModelView model;

  Hit trace(const Ray& ray, double reach, Want /*want*/) const {
    Hit hit{reach};
    for (std::uint32_t index = 0; index < model.primitives.size(); ++index) {
      try_primitive(model, index, ray, hit);
    }
    return hit;
  }
};

struct Tally {
  std::size_t checked = 0;
  std::size_t wrong = 0;
};

/// Draws one pixel from each run of `stride` again, and compares. The place in the run varies.
template <class Scene>
Tally compare(const Settings& settings, const Scene& scene, std::span<const Pixel> picture,
              std::size_t stride) {
  Tracer tracer(settings, scene);
  Tally tally;
  for (std::size_t run = 0; run < picture.size(); run += stride, ++tally.checked) {
    const std::size_t index = run + tally.checked * 7919 % std::min(stride, picture.size() - run);
    tally.wrong += tracer.pixel(index % settings.width, index / settings.width) != picture[index];
  }
  return tally;
}

/// As many pixels as brute force can afford, and at least two on every page.
std::size_t affordable_stride(const Settings& settings, std::size_t primitives,
                              std::size_t pixels) {
  constexpr std::size_t affordable_pixel_primitive_pairs = 40'000'000;
  constexpr std::size_t pixels_a_page = splash::page_bytes / sizeof(Pixel);
  const std::size_t pairs = pixels * primitives * settings.samples_per_pixel;
  return std::min(1 + pairs / affordable_pixel_primitive_pairs, pixels_a_page / 3);
}

}  // namespace

int verify(const Settings& settings, const GridView& scene, std::span<const Pixel> picture) {
  const Tally serial = compare(settings, scene, picture, 1);
  const Tally brute =
      compare(settings, BruteForce{scene.model}, picture,
              affordable_stride(settings, scene.model.primitives.size(), picture.size()));
  return splash::verdict(
      serial.wrong == 0 && brute.wrong == 0,
      fmt::format("{} of {} pixels differ from a serial trace, and {} of {} from brute force",
                  serial.wrong, serial.checked, brute.wrong, brute.checked));
}

}  // namespace raytrace

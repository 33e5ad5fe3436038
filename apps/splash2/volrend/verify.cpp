#include "verify.hpp"

#include <fmt/core.h>

#include <vector>

#include "casters.hpp"
#include "draw.hpp"
#include "harness.hpp"

namespace volrend {
namespace {

struct Tally {
  std::size_t checked = 0;
  std::size_t wrong = 0;
};

template <class Caster>
void compare_tile(const Canvas& frame, const Tile& tile, bool adaptive, Caster& cast,
                  Tally& tally) {
  const auto compare = [&](auto&& expected) {
    for_each_pixel(frame, tile, [&](int x, int y) {
      ++tally.checked;
      tally.wrong += frame.at(x, y) != expected(x, y);
    });
  };
  if (!adaptive) return compare(cast);
  const AdaptiveTile drawn(tile, cast, cast);
  compare([&](int x, int y) { return drawn.at(x, y); });
}

/// Marching takes one tile in this many from every row of tiles, and so from every page.
int affordable_stride(int side, int frames) {
  constexpr std::int64_t affordable_samples = 200'000'000;
  const std::int64_t samples = std::int64_t{side} * side * side * frames;
  return 1 + std::min<std::int64_t>(samples / affordable_samples, side / tile_side / 2);
}

}  // namespace

int verify(const MapsView& maps, const Animation& animation, bool adaptive,
           std::span<std::uint8_t> film) {
  const int side = image_side(maps.extent);
  const int stride = affordable_stride(side, animation.frames());
  std::vector<std::uint8_t> shades(normal_codes);
  Tally serial;
  Tally marched;
  for (int frame = 0; frame < animation.frames(); ++frame) {
    const Canvas canvas{side, film.subspan(std::size_t{1} * frame * side * side, side * side)};
    const Scene scene{maps, view_of_frame(maps.extent, animation, frame), shades};
    fill_shades(shades, 0, normal_codes, scene.view);
    SkippingCaster skip(scene);
    MarchingCaster march{scene};
    for (int y = 0; y < side; y += tile_side) {
      for (int x = 0; x < side; x += tile_side) {
        compare_tile(canvas, {x, y}, adaptive, skip, serial);
        if (((x + 7 * y) / tile_side + frame) % stride == 0) {
          compare_tile(canvas, {x, y}, adaptive, march, marched);
        }
      }
    }
  }
  return splash::verdict(
      serial.wrong == 0 && marched.wrong == 0,
      fmt::format("{} of {} pixels differ from a serial rendering, and {} of {} from marching",
                  serial.wrong, serial.checked, marched.wrong, marched.checked));
}

}  // namespace volrend

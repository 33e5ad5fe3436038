// Drawing one tile: with a ray for every pixel, or adaptively.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "tiles.hpp"

namespace volrend {

/// A square image, row by row.
struct Canvas {
  int side;
  std::span<std::uint8_t> pixels;

  bool holds(int x, int y) const { return x < side && y < side; }
  std::uint8_t& at(int x, int y) const { return pixels[y * side + x]; }
};

template <class Visit>
void for_each_pixel(const Canvas& canvas, const Tile& tile, Visit visit) {
  for (int y = tile.y; y < std::min(tile.y + tile_side, canvas.side); ++y) {
    for (int x = tile.x; x < std::min(tile.x + tile_side, canvas.side); ++x) visit(x, y);
  }
}

/// Casts more rays only where a square's corners disagree, and interpolates the other pixels.
/// It works on a private copy, so the result does not depend on when its neighbours are drawn.
template <class Caster>
class AdaptiveTile {
 public:
  /// `corner(x, y)` gives the grey level at each corner. Three belong to neighbouring tiles.
  template <class Corner>
  AdaptiveTile(const Tile& tile, Caster& cast, Corner&& corner) : tile_(tile), cast_(cast) {
    for (const int y : {0, tile_side}) {
      for (const int x : {0, tile_side}) samples_[y][x] = {corner(tile.x + x, tile.y + y), true};
    }
    refine(0, 0, tile_side);
  }

  std::uint8_t at(int x, int y) const { return samples_[y - tile_.y][x - tile_.x].grey; }

 private:
  static constexpr int most_contrast = 16;

  struct Sample {
    std::uint8_t grey;
    bool cast;
  };

  int sample(int x, int y) {
    if (!samples_[y][x].cast) samples_[y][x] = {cast_(tile_.x + x, tile_.y + y), true};
    return samples_[y][x].grey;
  }

  void refine(int left, int top, int size) {
    if (size == 1) {
      sample(left, top);
      return;
    }
    const int corners[] = {sample(left, top), sample(left + size, top), sample(left, top + size),
                           sample(left + size, top + size)};
    const auto [darkest, brightest] = std::minmax_element(corners, corners + 4);
    if (*brightest - *darkest <= most_contrast) return interpolate(left, top, size, corners);
    const int half = size / 2;
    for (const int y : {top, top + half}) {
      for (const int x : {left, left + half}) refine(x, y, half);
    }
  }

  void interpolate(int left, int top, int size, const int (&corners)[4]) {
    for (int y = 0; y < size; ++y) {
      for (int x = 0; x < size; ++x) {
        const int sum = (corners[0] * (size - x) + corners[1] * x) * (size - y) +
                        (corners[2] * (size - x) + corners[3] * x) * y;
        Sample& pixel = samples_[top + y][left + x];
        if (!pixel.cast) pixel.grey = (sum + size * size / 2) / (size * size);
      }
    }
  }

  Tile tile_;
  Caster& cast_;
  Sample samples_[tile_side + 1][tile_side + 1]{};
};

}  // namespace volrend

// Who draws what: each worker owns a rectangle of tiles, which the others may steal.
#pragma once

#include <optional>

#include "harness.hpp"

namespace volrend {

constexpr int tile_side = 4;

/// By its top left pixel.
struct Tile {
  int x;
  int y;
};

/// A rectangle of tiles, and a locked count of those taken. Each lies on a page of its own.
class alignas(splash::page_bytes) TileQueue {
 public:
  /// Offers all of `worker`'s tiles afresh.
  void refill(int image_side, int worker, int workers);
  std::optional<Tile> take();

 private:
  edgedsm::Lock lock_;
  Tile first_{};
  int columns_ = 0;
  int tiles_ = 0;
  int taken_ = 0;
};

}  // namespace volrend

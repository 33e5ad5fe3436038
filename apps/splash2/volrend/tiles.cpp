#include "tiles.hpp"

#include "partition.hpp"

namespace volrend {

void TileQueue::refill(int image_side, int worker, int workers) {
  const splash::WorkerGrid grid(workers);
  const int tiles_a_side = (image_side + tile_side - 1) / tile_side;
  const splash::Range columns = splash::slice(tiles_a_side, grid.column_of(worker), grid.columns);
  const splash::Range rows = splash::slice(tiles_a_side, grid.row_of(worker), grid.rows);

  const edgedsm::Guard guard(lock_);
  first_ = {static_cast<int>(columns.begin) * tile_side, static_cast<int>(rows.begin) * tile_side};
  columns_ = static_cast<int>(columns.size());
  tiles_ = static_cast<int>(columns.size() * rows.size());
  taken_ = 0;
}

std::optional<Tile> TileQueue::take() {
  const edgedsm::Guard guard(lock_);
  if (taken_ == tiles_) return std::nullopt;
  const int tile = taken_++;
  return Tile{first_.x + tile % columns_ * tile_side, first_.y + tile / columns_ * tile_side};
}

}  // namespace volrend

#include "tiles.hpp"

namespace volrend {

void TileQueue::refill(int image_side, int worker, int workers) {
  // The workers form a grid that is as nearly square as their number allows.
  int grid_rows = 1;
  for (int rows = 2; rows * rows <= workers; ++rows) {
    if (workers % rows == 0) grid_rows = rows;
  }
  const int grid_columns = workers / grid_rows;
  const int tiles_a_side = (image_side + tile_side - 1) / tile_side;
  const auto edge = [&](int part, int parts) { return part * tiles_a_side / parts; };
  const int column = worker % grid_columns;
  const int row = worker / grid_columns;

  const edgedsm::Guard guard(lock_);
  first_ = {edge(column, grid_columns) * tile_side, edge(row, grid_rows) * tile_side};
  columns_ = edge(column + 1, grid_columns) - edge(column, grid_columns);
  tiles_ = columns_ * (edge(row + 1, grid_rows) - edge(row, grid_rows));
  taken_ = 0;
}

std::optional<Tile> TileQueue::take() {
  const edgedsm::Guard guard(lock_);
  if (taken_ == tiles_) return std::nullopt;
  const int tile = taken_++;
  return Tile{first_.x + tile % columns_ * tile_side, first_.y + tile / columns_ * tile_side};
}

}  // namespace volrend

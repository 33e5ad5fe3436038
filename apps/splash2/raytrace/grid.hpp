// Hierarchical uniform grids: a ray tries only the primitives in the cells that it crosses.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model.hpp"

namespace raytrace {

/// A box cut into side × side × side cells, which are stored together with x running fastest.
struct Grid {
  Box box;
  Vec3 cell_size;
  Vec3 cells_per_unit;
  std::uint32_t first_cell;
};

/// A run of `members`; or, if `count` is `subdivided`, the grid whose index is `first`.
struct Cell {
  static constexpr std::uint32_t subdivided = UINT32_MAX;
  std::uint32_t first;
  std::uint32_t count;
};

/// A hierarchy and its model, wherever they lie. The first grid is the top one.
struct GridView {
  ModelView model;
  int side;
  std::span<const Grid> grids;
  std::span<const Cell> cells;
  std::span<const std::uint32_t> members;

  Hit trace(const Ray& ray, double reach, Want want) const;
};

struct Hierarchy {
  int side;
  std::vector<Grid> grids;
  std::vector<Cell> cells;
  /// Indices of primitives.
  std::vector<std::uint32_t> members;

  GridView view(const ModelView& model) const { return {model, side, grids, cells, members}; }
};

/// Each cell costs one step, and so does each test of a primitive against a cell. Cells stay whole
/// once `most_steps` have been taken; if that leaves the top grid unfinished, this throws.
Hierarchy build_hierarchy(const ModelView& model, const GridSettings& settings,
                          std::int64_t most_steps = 50'000'000);

}  // namespace raytrace

// From densities to what a ray needs: opacities, normals, and a pyramid that shows empty space.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "normal.hpp"
#include "volume.hpp"

namespace volrend {

/// Level n has a bit for each block of 2^n cells a side, and a cell lies between eight voxels.
/// The bit is set if any of the block's voxels has some opacity.
struct PyramidShape {
  static constexpr int most_levels = 11;
  struct Level {
    Extent blocks;
    std::size_t first_bit;
  };
  std::array<Level, most_levels> levels;
  int level_count;

  std::size_t bit_of(int level, int cell_x, int cell_y, int cell_z) const {
    const Level& shape = levels[level];
    return shape.first_bit + shape.blocks.index(cell_x >> level, cell_y >> level, cell_z >> level);
  }
};

/// The maps wherever they lie: in shared memory for the workers, in private memory for the check.
struct MapsView {
  Extent extent;
  PyramidShape pyramid;
  std::span<const std::uint8_t> opacities;
  std::span<const NormalCode> normals;
  std::span<const std::uint64_t> pyramid_bits;

  bool occupied(int level, int cell_x, int cell_y, int cell_z) const {
    const std::size_t bit = pyramid.bit_of(level, cell_x, cell_y, cell_z);
    return pyramid_bits[bit / 64] >> bit % 64 & 1;
  }
};

struct Maps {
  Extent extent;
  PyramidShape pyramid;
  std::vector<std::uint8_t> opacities;
  std::vector<NormalCode> normals;
  std::vector<std::uint64_t> pyramid_bits;

  MapsView view() const { return {extent, pyramid, opacities, normals, pyramid_bits}; }
};

/// The maps lack the volume's outermost voxels, which have no central differences.
Maps classify(const Volume& volume);

}  // namespace volrend

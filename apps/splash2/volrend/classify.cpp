#include "classify.hpp"

#include <algorithm>

#include "image.hpp"

namespace volrend {
namespace {

constexpr int densest_transparent = 96;

template <class Visit>
void for_each_voxel(const Extent& extent, Visit visit) {
  for (int z = 0; z < extent.z; ++z) {
    for (int y = 0; y < extent.y; ++y) {
      for (int x = 0; x < extent.x; ++x) visit(x, y, z);
    }
  }
}

double ramp(double value, double from, double to) {
  return std::clamp((value - from) / (to - from), 0.0, 1.0);
}

void find_opacities_and_normals(const Volume& volume, Maps& maps) {
  const std::ptrdiff_t row = volume.extent.x;
  const std::ptrdiff_t slice = row * volume.extent.y;
  maps.opacities.resize(maps.extent.voxels());
  maps.normals.resize(maps.extent.voxels());
  for_each_voxel(maps.extent, [&](int x, int y, int z) {
    const std::uint8_t* density = &volume.densities[volume.extent.index(x + 1, y + 1, z + 1)];
    if (*density <= densest_transparent) return;
    const auto slope = [&](std::ptrdiff_t step) { return (density[step] - density[-step]) / 2.0; };
    const Vec3 gradient{slope(1), slope(row), slope(slice)};
    const std::size_t voxel = maps.extent.index(x, y, z);
    maps.opacities[voxel] =
        graphics::to_level(ramp(*density, 95, 135) * ramp(length(gradient), 0, 70));
    maps.normals[voxel] = encode_normal(unit(-gradient));
  });
}

/// Halves the grid of cells until one block is left. That block's is the last bit.
PyramidShape pyramid_over(const Extent& cells) {
  PyramidShape shape{{{{cells, 0}}}, 1};
  while (shape.levels[shape.level_count - 1].blocks.voxels() > 1) {
    const auto [below, first_bit] = shape.levels[shape.level_count - 1];
    shape.levels[shape.level_count++] = {{(below.x + 1) / 2, (below.y + 1) / 2, (below.z + 1) / 2},
                                         first_bit + below.voxels()};
  }
  return shape;
}

void mark_occupied(Maps& maps, int cell_x, int cell_y, int cell_z) {
  for (int level = 0; level < maps.pyramid.level_count; ++level) {
    const std::size_t bit = maps.pyramid.bit_of(level, cell_x, cell_y, cell_z);
    const std::uint64_t mask = std::uint64_t{1} << bit % 64;
    if (maps.pyramid_bits[bit / 64] & mask) return;  // and so are all the blocks above it
    maps.pyramid_bits[bit / 64] |= mask;
  }
}

void build_pyramid(Maps& maps) {
  const Extent cells{maps.extent.x - 1, maps.extent.y - 1, maps.extent.z - 1};
  maps.pyramid = pyramid_over(cells);
  maps.pyramid_bits.resize(maps.pyramid.levels[maps.pyramid.level_count - 1].first_bit / 64 + 1);
  for_each_voxel(maps.extent, [&](int x, int y, int z) {
    if (maps.opacities[maps.extent.index(x, y, z)] == 0) return;
    // A voxel is a corner of up to eight cells.
    for_each_voxel({2, 2, 2}, [&](int back_x, int back_y, int back_z) {
      mark_occupied(maps, std::clamp(x - back_x, 0, cells.x - 1),
                    std::clamp(y - back_y, 0, cells.y - 1), std::clamp(z - back_z, 0, cells.z - 1));
    });
  });
}

}  // namespace

Maps classify(const Volume& volume) {
  Maps maps{{volume.extent.x - 2, volume.extent.y - 2, volume.extent.z - 2}};
  find_opacities_and_normals(volume, maps);
  build_pyramid(maps);
  return maps;
}

}  // namespace volrend

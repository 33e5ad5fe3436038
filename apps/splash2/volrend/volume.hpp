#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace volrend {

/// Voxels along x, y and z. In memory x runs fastest, then y.
struct Extent {
  int x;
  int y;
  int z;

  std::size_t voxels() const { return std::size_t{1} * x * y * z; }
  std::size_t index(int at_x, int at_y, int at_z) const {
    return (std::size_t{1} * at_z * y + at_y) * x + at_x;
  }
};

/// As scanned: a byte of density for each voxel.
struct Volume {
  Extent extent;
  std::vector<std::uint8_t> densities;
};

}  // namespace volrend

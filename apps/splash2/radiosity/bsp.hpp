// A binary space partition of the patches, which finds what lies between two points.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "triangle.hpp"

namespace radiosity {

/// A patch, as three planes through its edges that face inwards.
struct Outline {
  std::array<Plane, 3> edges;

  bool encloses(const Vec3& point) const {
    return edges[0].height_of(point) >= -plane_thickness &&
           edges[1].height_of(point) >= -plane_thickness &&
           edges[2].height_of(point) >= -plane_thickness;
  }
};

/// A plane, and the run of patches that lie in it, facing either way.
struct BspNode {
  static constexpr int none = -1;
  Plane plane;
  int behind = none;
  int in_front = none;
  int first_patch = 0;
  int patch_count = 0;
};

struct Crossing {
  int patch;
  Vec3 point;
};

/// A tree wherever it lies. The first node is the root.
struct BspView {
  std::span<const BspNode> nodes;
  std::span<const Patch> patches;
  std::span<const Outline> outlines;

  /// The first patch that the segment passes through. Touching one with an end does not count.
  std::optional<Crossing> first_crossing(const Vec3& from, const Vec3& to) const;
};

struct BspTree {
  std::vector<BspNode> nodes;
  std::vector<Patch> patches;
  std::vector<Outline> outlines;

  BspView view() const { return {nodes, patches, outlines}; }
};

/// Inserts the patches in order, and splits each that straddles an earlier one's plane.
BspTree build_bsp(const std::vector<Patch>& patches);

}  // namespace radiosity

#include "bsp.hpp"

#include <utility>

namespace radiosity {
namespace {

int side_of(double height) { return (height > plane_thickness) - (height < -plane_thickness); }

/// The part of a triangle on one side (1 or -1) of a plane: three or four corners, or fewer if
/// none.
std::vector<Vec3> part_on_side(const Triangle& triangle, const Plane& plane, int side) {
  std::vector<Vec3> part;
  for (int corner = 0; corner < 3; ++corner) {
    const Vec3& from = triangle.corners[corner];
    const Vec3& to = triangle.corners[(corner + 1) % 3];
    const double from_height = plane.height_of(from);
    const double to_height = plane.height_of(to);
    if (side_of(from_height) != -side) part.push_back(from);
    if (side_of(from_height) * side_of(to_height) < 0) {
      part.push_back(from + (to - from) * (from_height / (from_height - to_height)));
    }
  }
  return part;
}

Outline outline_of(const Patch& patch) {
  Outline outline{};
  for (int edge = 0; edge < 3; ++edge) {
    const Vec3& from = patch.triangle.corners[edge];
    const Vec3 inward =
        unit(cross(patch.plane.normal, patch.triangle.corners[(edge + 1) % 3] - from));
    outline.edges[edge] = {inward, dot(inward, from)};
  }
  return outline;
}

class Builder {
 public:
  /// Returns the subtree's root, which is new if there was none.
  int insert(int node, const Patch& patch) {
    if (node == BspNode::none) {
      tree_.nodes.push_back({patch.plane});
      residents_.push_back({patch});
      return static_cast<int>(tree_.nodes.size()) - 1;
    }
    const Plane plane = tree_.nodes[node].plane;
    if (!patch.triangle.reaches_in_front_of(plane) &&
        !patch.triangle.reaches_in_front_of({-plane.normal, -plane.offset})) {
      residents_[node].push_back(patch);
      return node;
    }
    for (const int side : {1, -1}) {
      const auto child = side > 0 ? &BspNode::in_front : &BspNode::behind;
      const std::vector<Vec3> part = part_on_side(patch.triangle, plane, side);
      for (std::size_t corner = 2; corner < part.size(); ++corner) {
        Patch piece = patch;
        piece.triangle = {part[0], part[corner - 1], part[corner]};
        const int subtree = insert(tree_.nodes[node].*child, piece);
        tree_.nodes[node].*child = subtree;
      }
    }
    return node;
  }

  BspTree finish() {
    for (std::size_t node = 0; node < tree_.nodes.size(); ++node) {
      tree_.nodes[node].first_patch = static_cast<int>(tree_.patches.size());
      tree_.nodes[node].patch_count = static_cast<int>(residents_[node].size());
      for (const Patch& patch : residents_[node]) {
        tree_.patches.push_back(patch);
        tree_.outlines.push_back(outline_of(patch));
      }
    }
    return std::move(tree_);
  }

 private:
  BspTree tree_;
  std::vector<std::vector<Patch>> residents_;
};

/// Searches the near side of each plane, then the plane, then the far side.
bool find_crossing(const BspView& tree, int index, Vec3 from, const Vec3& to, Crossing& found) {
  while (index != BspNode::none) {
    const BspNode& node = tree.nodes[index];
    const double from_height = node.plane.height_of(from);
    const double to_height = node.plane.height_of(to);
    if (from_height >= -plane_thickness && to_height >= -plane_thickness) {
      index = node.in_front;
    } else if (from_height <= plane_thickness && to_height <= plane_thickness) {
      index = node.behind;
    } else {
      const Vec3 point = from + (to - from) * (from_height / (from_height - to_height));
      const int near = from_height > 0 ? node.in_front : node.behind;
      if (near != BspNode::none && find_crossing(tree, near, from, point, found)) return true;
      for (int patch = node.first_patch; patch < node.first_patch + node.patch_count; ++patch) {
        if (tree.outlines[patch].encloses(point)) {
          found = {patch, point};
          return true;
        }
      }
      index = from_height > 0 ? node.behind : node.in_front;
      from = point;
    }
  }
  return false;
}

}  // namespace

BspTree build_bsp(const std::vector<Patch>& patches) {
  Builder builder;
  int root = BspNode::none;
  for (const Patch& patch : patches) root = builder.insert(root, patch);
  return builder.finish();
}

std::optional<Crossing> BspView::first_crossing(const Vec3& from, const Vec3& to) const {
  Crossing found;
  if (find_crossing(*this, 0, from, to, found)) return found;
  return std::nullopt;
}

}  // namespace radiosity

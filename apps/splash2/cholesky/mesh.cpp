// The generated input.
#include <algorithm>
#include <array>

#include "pattern.hpp"

namespace splash::cholesky {
namespace {

using Point = std::array<int, 3>;

/// The nodes from `low` up to, but not including, `high`.
struct Region {
  Point low;
  Point high;

  template <class Visit>
  void for_each(Visit visit) const {
    for (int x = low[0]; x < high[0]; ++x) {
      for (int y = low[1]; y < high[1]; ++y) {
        for (int z = low[2]; z < high[2]; ++z) visit(Point{x, y, z});
      }
    }
  }
};

/// Lists the nodes on either side of a plane that halves the region, and then those in the plane.
void dissect(const Region& region, std::vector<Point>& order) {
  const auto length = [&](int axis) { return region.high[axis] - region.low[axis]; };
  const int axis =
      std::max({0, 1, 2}, [&](int one, int other) { return length(one) < length(other); });
  Region plane = region;
  if (length(axis) > 2) {
    Region before = region;
    Region after = region;
    before.high[axis] = plane.low[axis] = region.low[axis] + length(axis) / 2;
    after.low[axis] = plane.high[axis] = plane.low[axis] + 1;
    dissect(before, order);
    dissect(after, order);
  }
  plane.for_each([&](Point node) { order.push_back(node); });
}

}  // namespace

Pattern cube_mesh(int side) {
  constexpr int unknowns = 3;
  std::vector<Point> order;
  dissect({{0, 0, 0}, {side, side, side}}, order);
  std::vector<Index> numbers(order.size());
  const auto number_of = [&](Point node) -> Index& {
    return numbers[(node[0] * side + node[1]) * side + node[2]];
  };
  for (Index number = 0; number < std::ssize(order); ++number) number_of(order[number]) = number;

  Pattern pattern;
  for (Index column = 0; column < unknowns * std::ssize(order); ++column) {
    Region neighbours{};
    for (int axis = 0; axis < 3; ++axis) {
      neighbours.low[axis] = std::max(order[column / unknowns][axis] - 1, 0);
      neighbours.high[axis] = std::min(order[column / unknowns][axis] + 2, side);
    }
    neighbours.for_each([&](Point node) {
      const Index first = unknowns * number_of(node);
      for (Index row = std::max(first, column); row < first + unknowns; ++row) {
        pattern.items.push_back(row);
      }
    });
    std::sort(pattern.items.begin() + pattern.starts.back(), pattern.items.end());
    pattern.close();
  }
  return pattern;
}

}  // namespace splash::cholesky

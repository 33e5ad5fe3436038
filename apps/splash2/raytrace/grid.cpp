#include "grid.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "input_error.hpp"

namespace raytrace {
namespace {

/// A primitive this close to a cell belongs to it, so that rounding cannot hide it from a ray.
constexpr double margin = 1e-7;

using Place = std::array<int, 3>;

Place place_of(const Grid& grid, int side, const Vec3& point) {
  const Vec3 scaled = (point - grid.box.low) * grid.cells_per_unit;
  const auto index = [&](int axis) {
    return static_cast<int>(std::min(std::max(scaled[axis], 0.0), side - 1.0));
  };
  return {index(0), index(1), index(2)};
}

int offset_of(const Place& place, int side) {
  return (place[2] * side + place[1]) * side + place[0];
}

Box box_of(const Grid& grid, const Place& place) {
  const Vec3 low =
      grid.box.low + grid.cell_size * Vec3{1. * place[0], 1. * place[1], 1. * place[2]};
  return {low, low + grid.cell_size};
}

template <class Visit>
void for_each_place(const Place& low, const Place& high, Visit visit) {
  for (int z = low[2]; z <= high[2]; ++z) {
    for (int y = low[1]; y <= high[1]; ++y) {
      for (int x = low[0]; x <= high[0]; ++x) visit(Place{x, y, z});
    }
  }
}

/// Whether a sphere's surface, or a face's plane, passes through the box.
bool may_touch(const Primitive& primitive, const Box& box) {
  const Vec3 middle = (box.low + box.high) * 0.5;
  const Vec3 half = (box.high - box.low) * 0.5;
  if (primitive.shape != Shape::sphere) {
    const Vec3& normal = primitive.centre_or_normal;
    return std::abs(dot(normal, middle) - primitive.radius_or_offset) <=
           dot(magnitudes(normal), half);
  }
  const Vec3 apart = magnitudes(primitive.centre_or_normal - middle);
  Vec3 nearest = apart - half;
  for (double& gap : nearest.axes) gap = std::max(gap, 0.0);
  const double squared_radius = primitive.radius_or_offset * primitive.radius_or_offset;
  return dot(nearest, nearest) <= squared_radius &&
         dot(apart + half, apart + half) >= squared_radius;
}

class Builder {
 public:
  Builder(const ModelView& model, const GridSettings& settings, std::int64_t most_steps)
      : model_(model), settings_(settings), steps_left_(most_steps) {
    result_.side = settings.side;
    for (const Primitive& primitive : model.primitives) {
      bounds_.push_back(bounds_of(model, primitive).padded(margin));
    }
  }

  /// Breadth first, so that if the steps run out it is the finest grids that are missing.
  Hierarchy build() {
    std::vector<std::uint32_t> everything(model_.primitives.size());
    for (std::uint32_t index = 0; index < everything.size(); ++index) everything[index] = index;
    if (!add_grid(bounds_of_all(everything), everything, 0)) {
      throw splash::InputError(
          fmt::format("too many large elements for a grid of {} cells a side: lower hu_gridsize",
                      result_.side));
    }
    for (; !crowded_.empty(); crowded_.pop_front()) subdivide(crowded_.front());
    return std::move(result_);
  }

 private:
  struct Crowded {
    std::size_t cell;
    Box box;
    int depth;
  };

  Box bounds_of_all(const std::vector<std::uint32_t>& members) const {
    Box box;
    for (const std::uint32_t member : members) box.include(bounds_[member]);
    return box;
  }

  void subdivide(const Crowded& crowded) {
    if (steps_left_ < 0) return;
    const Cell cell = result_.cells[crowded.cell];
    const auto first = result_.members.begin() + cell.first;
    const std::vector<std::uint32_t> members(first, first + cell.count);
    Box box = bounds_of_all(members);
    box.clip_to(crowded.box);
    const std::uint32_t grid = result_.grids.size();
    if (add_grid(box.padded(margin), members, crowded.depth + 1)) {
      result_.cells[crowded.cell] = {grid, Cell::subdivided};
    }
  }

  /// Returns false, having added nothing, if the steps run out.
  bool add_grid(const Box& box, const std::vector<std::uint32_t>& members, int depth) {
    const int side = settings_.side;
    const Vec3 size = (box.high - box.low) * (1.0 / side);
    const Grid grid{box,
                    size,
                    {1 / size[0], 1 / size[1], 1 / size[2]},
                    static_cast<std::uint32_t>(result_.cells.size())};
    steps_left_ -= side * side * side;
    if (steps_left_ < 0) return false;

    bins_.resize(side * side * side);
    for (auto& bin : bins_) bin.clear();
    for (const std::uint32_t member : members) {
      for_each_place(
          place_of(grid, side, bounds_[member].low), place_of(grid, side, bounds_[member].high),
          [&](const Place& place) {
            --steps_left_;
            if (may_touch(model_.primitives[member], box_of(grid, place).padded(margin))) {
              bins_[offset_of(place, side)].push_back(member);
            }
          });
      if (steps_left_ < 0) return false;
    }

    result_.grids.push_back(grid);
    for_each_place({}, {side - 1, side - 1, side - 1}, [&](const Place& place) {
      const auto& bin = bins_[offset_of(place, side)];
      if (std::ssize(bin) > settings_.most_primitives && depth < settings_.most_depth) {
        crowded_.push_back({result_.cells.size(), box_of(grid, place), depth});
      }
      result_.cells.push_back({static_cast<std::uint32_t>(result_.members.size()),
                               static_cast<std::uint32_t>(bin.size())});
      result_.members.insert(result_.members.end(), bin.begin(), bin.end());
    });
    return true;
  }

  const ModelView& model_;
  const GridSettings& settings_;
  std::int64_t steps_left_;
  std::vector<Box> bounds_;
  std::vector<std::vector<std::uint32_t>> bins_;
  std::deque<Crowded> crowded_;
  Hierarchy result_;
};

/// One ray's way through the hierarchy, by the method of Amanatides and Woo.
class Walk {
 public:
  Walk(const GridView& view, const Ray& ray, double reach, Want want)
      : view_(view), ray_(ray), want_(want), hit_{reach} {
    for (int axis = 0; axis < 3; ++axis) {
      // Huge rather than infinite, since it may be multiplied by zero.
      const double part = ray.direction[axis];
      distance_per_unit_[axis] = std::abs(part) > 1e-100 ? 1 / part : 1e100;
    }
  }

  const Hit& hit() const { return hit_; }

  /// Visits the cells that the ray crosses from distance `enter` on, nearest first.
  void cross_grid(const Grid& grid, double enter) {
    if (!reaches(grid.box, enter)) return;
    const int side = view_.side;
    const Place place = place_of(grid, side, ray_.at(enter));
    Axis along_x = axis_from(grid, place, 0, 1);
    Axis along_y = axis_from(grid, place, 1, side);
    Axis along_z = axis_from(grid, place, 2, side * side);
    const Cell* cell = &view_.cells[grid.first_cell + offset_of(place, side)];
    const auto step = [&](Axis& axis) {
      if (axis.cells_left-- == 0 || hit_.distance < axis.next_wall) return false;
      enter = std::max(enter, axis.next_wall);
      axis.next_wall += axis.between_walls;
      cell += axis.stride;
      return true;
    };
    for (bool going = true; going;) {
      if (cell->count != 0) {
        visit(*cell, enter);
        if (want_ == Want::any && hit_.found()) return;
      }
      if (along_x.next_wall < along_y.next_wall) {
        going = along_x.next_wall < along_z.next_wall ? step(along_x) : step(along_z);
      } else {
        going = along_y.next_wall < along_z.next_wall ? step(along_y) : step(along_z);
      }
    }
  }

 private:
  struct Axis {
    double next_wall;
    double between_walls;
    int cells_left;
    int stride;
  };

  Axis axis_from(const Grid& grid, const Place& place, int axis, int stride) const {
    const double rate = distance_per_unit_[axis];
    const bool forwards = rate > 0;
    const double wall = grid.box.low[axis] + (place[axis] + forwards) * grid.cell_size[axis];
    return {(wall - ray_.origin[axis]) * rate, grid.cell_size[axis] * std::abs(rate),
            forwards ? view_.side - 1 - place[axis] : place[axis], forwards ? stride : -stride};
  }

  /// Whether the ray is in the box between `enter` and its hit. Moves `enter` up to the box.
  bool reaches(const Box& box, double& enter) const {
    const Vec3 to_low = (box.low - ray_.origin) * distance_per_unit_;
    const Vec3 to_high = (box.high - ray_.origin) * distance_per_unit_;
    double leave = hit_.distance;
    for (int axis = 0; axis < 3; ++axis) {
      enter = std::max(enter, std::min(to_low[axis], to_high[axis]));
      leave = std::min(leave, std::max(to_low[axis], to_high[axis]));
    }
    return enter <= leave;
  }

  void visit(const Cell& cell, double enter) {
    if (cell.count == Cell::subdivided) return cross_grid(view_.grids[cell.first], enter);
    for (const std::uint32_t member : view_.members.subspan(cell.first, cell.count)) {
      try_primitive(view_.model, member, ray_, hit_);
    }
  }

  const GridView& view_;
  const Ray ray_;
  const Want want_;
  Vec3 distance_per_unit_;
  Hit hit_;
};

}  // namespace

Hierarchy build_hierarchy(const ModelView& model, const GridSettings& settings,
                          std::int64_t most_steps) {
  return Builder(model, settings, most_steps).build();
}

Hit GridView::trace(const Ray& ray, double reach, Want want) const {
  Walk walk(*this, ray, reach, want);
  walk.cross_grid(grids[0], 0);
  return walk.hit();
}

}  // namespace raytrace

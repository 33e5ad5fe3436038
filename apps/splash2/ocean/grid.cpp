#include "grid.hpp"

#include <algorithm>
#include <array>

namespace splash::ocean {
namespace {

Range interior_slice(std::int64_t size, int part, int parts) {
  const Range range = slice(size, part, parts);
  return {range.begin + 1, range.end + 1};
}

Range owned_slice(std::int64_t size, int part, int parts) {
  const Range range = interior_slice(size, part, parts);
  return {part == 0 ? 0 : range.begin, part == parts - 1 ? size + 2 : range.end};
}

/// Some rows, or some columns, and which row or column of workers owns them.
struct Strip {
  Range range;
  int part;
};

/// The line before a slice, the slice, and the line after it.
std::array<Strip, 3> strips_around(std::int64_t size, int part, int parts) {
  const auto line = [&](std::int64_t index) {
    const auto owner = std::clamp<std::int64_t>((index * parts - 1) / size, 0, parts - 1);
    return Strip{{index, index + 1}, static_cast<int>(owner)};
  };
  const Range own = interior_slice(size, part, parts);
  return {line(own.begin - 1), Strip{own, part}, line(own.end)};
}

}  // namespace

Grid::Grid(Layout layout, std::int64_t size, int workers, const char* name)
    : layout_(layout), size_(size), workers_(WorkerGrid(workers).upright()) {
  const std::int64_t elements =
      layout == Layout::contiguous ? workers * subgrid_elements() : (size + 2) * (size + 2);
  storage_ = {edgedsm::allocate<double>(elements, name), static_cast<std::size_t>(elements)};
}

std::int64_t Grid::subgrid_stride() const { return (size_ - 1) / workers_.columns + 3; }

std::int64_t Grid::subgrid_elements() const {
  return fill_pages<double>(((size_ - 1) / workers_.rows + 3) * subgrid_stride());
}

Box Grid::interior(int worker) const {
  return {interior_slice(size_, workers_.row_of(worker), workers_.rows),
          interior_slice(size_, workers_.column_of(worker), workers_.columns)};
}

Box Grid::owned(int worker) const {
  return {owned_slice(size_, workers_.row_of(worker), workers_.rows),
          owned_slice(size_, workers_.column_of(worker), workers_.columns)};
}

Patch Grid::patch(int worker) const {
  if (layout_ == Layout::non_contiguous) return {storage_.data(), size_ + 2, 0};
  const Box box = interior(worker);
  return {&storage_[worker * subgrid_elements()], subgrid_stride(),
          (box.rows.begin - 1) * subgrid_stride() + box.columns.begin - 1};
}

void Grid::clear(int worker) const {
  const Patch own = patch(worker);
  if (layout_ == Layout::contiguous) {
    std::fill_n(own.data, subgrid_elements(), 0.0);
  } else {
    owned(worker).for_each([=](auto row, auto column) { own(row, column) = 0; });
  }
}

void Grid::refresh_ghosts(int worker, Colour colour) const {
  if (layout_ == Layout::non_contiguous) return;
  const Patch own = patch(worker);
  for (const Strip& down : strips_around(size_, workers_.row_of(worker), workers_.rows)) {
    for (const Strip& across : strips_around(size_, workers_.column_of(worker), workers_.columns)) {
      const int owner = workers_.worker_at(down.part, across.part);
      if (owner == worker) continue;
      const Patch theirs = patch(owner);
      Box{down.range, across.range}.for_each([=](auto row, auto column) {
        if (colour == both_colours || (row + column) % 2 == colour) {
          own(row, column) = theirs(row, column);
        }
      });
    }
  }
}

Grid Grid::over(std::span<double> storage) const {
  Grid copy = *this;
  copy.storage_ = storage;
  return copy;
}

}  // namespace splash::ocean

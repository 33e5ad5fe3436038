// A grid of 56 MB that changes hands twice in each step: the workers divide it by planes, and then
// by rows. It shows how well a node's workers share the work of moving data.
#include <array>
#include <cmath>

#include "edgedsm/edgedsm.hpp"

namespace {

constexpr std::size_t edge = 192;
constexpr int steps = 10;
using Row = std::array<double, edge>;
using Plane = std::array<Row, edge>;

edgedsm::Barrier barrier;

double first_value(std::size_t plane, std::size_t row, std::size_t column) {
  return 1 / static_cast<double>(1 + plane + 2 * row + 3 * column);
}
double after_planes(double value) { return 0.7 * value + 0.1; }
double after_rows(double value) { return 1.3 * value - 0.1; }

void change(Row& row, double (*rule)(double)) {
  for (double& value : row) value = rule(value);
}

void work(Plane* grid, std::size_t worker, std::size_t workers) {
  const std::size_t first = edge * worker / workers;
  const std::size_t end = edge * (worker + 1) / workers;
  for (int step = 0; step < steps; ++step) {
    for (std::size_t plane = first; plane < end; ++plane) {
      for (Row& row : grid[plane]) change(row, after_planes);
    }
    barrier.wait(edsm_slots());
    for (std::size_t plane = 0; plane < edge; ++plane) {
      for (std::size_t row = first; row < end; ++row) change(grid[plane][row], after_rows);
    }
    barrier.wait(edsm_slots());
  }
}

bool is_right(const Plane* grid) {
  for (std::size_t cell = 0; cell < edge * edge * edge; ++cell) {
    const std::size_t plane = cell / edge / edge;
    const std::size_t row = cell / edge % edge;
    double value = first_value(plane, row, cell % edge);
    for (int step = 0; step < steps; ++step) value = after_rows(after_planes(value));
    if (std::abs(grid[plane][row][cell % edge] - value) > 1e-12) return false;
  }
  return true;
}

}  // namespace

int main() {
  auto* const grid = static_cast<Plane*>(edsm_malloc(edge * sizeof(Plane)));
  const auto workers = static_cast<std::size_t>(edsm_slots());
  edgedsm::run(edsm_slots(), [=](int number) {
    const auto worker = static_cast<std::size_t>(number);
    for (std::size_t cell = edge * worker / workers * edge * edge;
         cell < edge * (worker + 1) / workers * edge * edge; ++cell) {
      grid[cell / edge / edge][cell / edge % edge][cell % edge] =
          first_value(cell / edge / edge, cell / edge % edge, cell % edge);
    }
  });
  edsm_roi_begin();
  edgedsm::run(edsm_slots(), [=](int worker) { work(grid, worker, workers); });
  edsm_roi_end();
  const bool right = is_right(grid);
  edsm_set_verified(right ? 1 : 0);
  return right ? 0 : 1;
}

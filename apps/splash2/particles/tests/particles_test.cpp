#include <gtest/gtest.h>

#include <set>
#include <vector>

#include "deviation.hpp"
#include "hilbert.hpp"
#include "pool.hpp"

namespace particles {
namespace {

template <int Dimensions>
void trace(HilbertCurve<Dimensions> curve, Vector<Dimensions> corner, double side,
           std::vector<Vector<Dimensions>>& path) {
  if (side == 1) return path.push_back(corner);
  for (int turn = 0; turn < 1 << Dimensions; ++turn) {
    Vector<Dimensions> inner = corner;
    for (int axis = 0; axis < Dimensions; ++axis) {
      inner[axis] += (curve.child(turn) >> axis & 1) * side / 2;
    }
    trace(curve.within(turn), inner, side / 2, path);
  }
}

template <int Dimensions>
void expect_unit_steps_through_every_cell() {
  std::vector<Vector<Dimensions>> path;
  trace<Dimensions>({}, {}, 16, path);
  std::set<std::array<double, Dimensions>> visited{path.front().components};
  for (std::size_t step = 1; step < path.size(); ++step) {
    ASSERT_EQ(squared(path[step] - path[step - 1]), 1) << "step " << step;
    visited.insert(path[step].components);
  }
  EXPECT_EQ(visited.size(), 1U << (4 * Dimensions));
}

TEST(HilbertCurve, FillsASquareInUnitSteps) { expect_unit_steps_through_every_cell<2>(); }
TEST(HilbertCurve, FillsACubeInUnitSteps) { expect_unit_steps_through_every_cell<3>(); }

TEST(Deviation, OneNotANumberIsNeverForgotten) {
  Deviation deviation;
  deviation.add(NAN, 1);
  deviation.add(1, 1);
  EXPECT_EQ(deviation.worst(), HUGE_VAL);
  EXPECT_EQ(deviation.overall(), HUGE_VAL);
}

TEST(Deviation, OneErrorIsNotDilutedByManyGoodValues) {
  Deviation deviation;
  for (int value = 0; value < 99; ++value) deviation.add(2, 2);
  deviation.add(3, 2);
  EXPECT_DOUBLE_EQ(deviation.worst(), 0.5);
  EXPECT_DOUBLE_EQ(deviation.overall(), 0.05);
}

TEST(Pool, GrowsForAnyRequestAndReusesItsMemory) {
  Pool<int> pool(1, "test");
  int* first = pool.take();
  *first = 7;
  constexpr std::size_t many = 100'000;
  std::fill_n(pool.take(many), many, 0);
  EXPECT_EQ(*first, 7);
  pool.reset();
  EXPECT_EQ(pool.take(), first);
}

}  // namespace
}  // namespace particles

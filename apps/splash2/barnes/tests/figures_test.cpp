// Figures measured on the original program, with its default input.
#include <gtest/gtest.h>

#include "deviation.hpp"
#include "reference.hpp"

namespace barnes {
namespace {

/// At the time of the last step's forces, and with the potentials that the tree gave.
double energy(const Parameters& parameters) {
  double sum = 0;
  for (const Body& body : simulate_sequentially(parameters).bodies) {
    const Vector velocity = body.velocity - parameters.time_step * body.acceleration;
    sum += body.mass * (squared(velocity) + body.potential) / 2;
  }
  return sum;
}

TEST(DefaultRun, HasTheOriginalsEnergyAndDrift) {
  const double first = energy({.stop_time = 0});
  const double last = energy({});
  EXPECT_NEAR(first, -0.037306, 1e-6);
  EXPECT_NEAR(1 - last / first, 1.2e-4, 0.05e-4);
}

TEST(DefaultRun, HasTheOriginalsForceError) {
  const Parameters parameters{.stop_time = 0};
  const Reference run = simulate_sequentially(parameters);
  particles::Deviation error;
  for (int index = 0; index < parameters.bodies; index += 8) {
    const Field exact =
        direct_sum(run.before_last_step[index], run.before_last_step, parameters.softening);
    error.add(run.bodies[index].acceleration, exact.acceleration);
  }
  EXPECT_NEAR(error.overall(), 0.022, 0.002);
}

}  // namespace
}  // namespace barnes

// What to simulate.
#pragma once

#include <cstdint>

#include "harness.hpp"
#include "input.hpp"

namespace barnes {

struct Parameters {
  int bodies = 16384;
  std::int64_t seed = 123;
  double time_step = 0.025;
  double softening = 0.05;
  /// A node is opened if its side exceeds this times its distance.
  double tolerance = 1.0;
  // These two size the node pools.
  double cells_per_leaf = 2.0;
  double leaves_per_body = 0.5;
  double stop_time = 0.075;
  double output_interval = 0.25;
  /// Zero if the input names no count.
  int workers = 0;

  int steps() const;
};

/// The original's twelve lines, of which any may be blank.
Parameters read_parameters(splash::TextReader& input);
Parameters ready_made(splash::Size size);

}  // namespace barnes

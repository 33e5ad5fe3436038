// What to simulate.
#pragma once

#include "harness.hpp"
#include "input.hpp"

namespace fmm {

inline constexpr int most_terms = 40;

enum class Model { uniform, plummer };

struct Parameters {
  int clusters = 2;
  Model model = Model::plummer;
  int particles = 16384;
  double precision = 1e-6;
  /// Zero if the input names no count.
  int workers = 0;
  int steps = 5;
  double time_step = 0.025;
  double softening = 0;
  /// The input may ask for orthogonal recursive bisection, but cost zones are always used.
  bool asks_for_bisection = false;

  /// How many terms each expansion needs for the precision.
  int terms() const;
};

/// The original's nine lines.
Parameters read_parameters(splash::TextReader& input);
Parameters ready_made(splash::Size size);

}  // namespace fmm

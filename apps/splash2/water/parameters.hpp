// What to simulate. Lengths are in angstroms, times in femtoseconds and masses in amu.
#pragma once

#include <vector>

#include "harness.hpp"
#include "input.hpp"

namespace water {

inline constexpr double oxygen_mass = 15.99945;
inline constexpr double hydrogen_mass = 1.007825;
inline constexpr double grams_per_amu = 1.6605655e-24;
inline constexpr double grams_per_cc = 0.998;
inline constexpr double kelvins = 298;
/// kT. One amu Å²/fs² is `grams_per_amu` times 1e14 erg.
inline constexpr double thermal_energy = 1.380662e-16 * kelvins / (grams_per_amu * 1e14);
inline constexpr int highest_order = 7;

struct Parameters {
  double time_step = 0.15;
  int molecules = 512;
  int steps = 3;
  /// The highest derivative that the integrator keeps.
  int order = 6;
  int print_interval = 3;
  /// Zero if the input names no count.
  int workers = 0;
  double cutoff = 6.212752;

  /// The side of the periodic cube.
  double box() const;
  /// Whether the energies are computed and printed after this step. Steps count from 1.
  bool reports_after(int step) const;
};

/// The original's ten numbers.
Parameters read_parameters(splash::TextReader& input);
Parameters ready_made(splash::Size size, int bench_molecules);

/// The nine momenta of each molecule, from the original's `random.in`. Returns none if the file is
/// whole, but was not made for so many molecules.
std::vector<double> read_momenta(splash::TextReader& input, int molecules);

}  // namespace water

// A molecule, and Gear's predictor-corrector method, which moves it.
#pragma once

#include <array>

#include "parameters.hpp"
#include "vector.hpp"

namespace water {

using Vector = particles::Vector<3>;

inline constexpr int atoms = 3;
inline constexpr int oxygen = 1;
inline constexpr std::array<int, 2> hydrogens{0, 2};
inline constexpr std::array<double, atoms> masses{hydrogen_mass, oxygen_mass, hydrogen_mass};
using PerAtom = std::array<Vector, atoms>;

inline constexpr double rest_bond = 0.9572;
inline constexpr double rest_angle = 1.824218;
/// The searches for neighbours rely on these two bounds, which `predict` and `correct` check.
inline constexpr double longest_bond = 1.5;
inline constexpr double longest_move = 0.1;

/// The negative charge is not on the oxygen but at this weighted mean of the atoms.
inline constexpr std::array<double, atoms> site_weights{0.22841295, 0.5431741, 0.22841295};

/// 672 bytes, as in the original.
struct Molecule {
  Vector charge_site;
  /// Entry k is the k-th derivative of the position, times hᵏ/k! for the time step h.
  std::array<PerAtom, highest_order + 1> taylor;
  PerAtom force;

  const PerAtom& position() const { return taylor[0]; }
  void place_charge();
};

/// Sets the second derivative from the first forces.
void seed_acceleration(Molecule& molecule, double time_step);

// These two return false if the molecule has broken one of the bounds above.

/// Extrapolates by one step.
[[nodiscard]] bool predict(Molecule& molecule, int order);
/// Corrects the prediction by the forces found there, and brings the oxygen back into the box.
[[nodiscard]] bool correct(Molecule& molecule, const Parameters& parameters, double box);

double kinetic_energy(const Molecule& molecule, double time_step);

}  // namespace water

#include "start.hpp"

#include <cmath>
#include <numbers>

#include "random.hpp"

namespace water {

std::vector<double> generate_momenta(int molecules) {
  splash::Rand48 random(0x1234abcd);
  std::vector<double> momenta(9 * static_cast<std::size_t>(molecules));
  for (double& momentum : momenta) {
    // Box and Muller's transform.
    const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
    momentum = radius * std::cos(2 * std::numbers::pi * random.uniform());
  }
  return momenta;
}

Start::Start(const Parameters& parameters, std::span<const double> momenta)
    : moves_(parameters.molecules) {
  while (sites_per_side_ * sites_per_side_ * sites_per_side_ < parameters.molecules) {
    ++sites_per_side_;
  }
  spacing_ = parameters.box() / sites_per_side_;

  // On each axis, no net momentum and kT/2 for each atom.
  const int all_atoms = atoms * parameters.molecules;
  for (int axis = 0; axis < 3; ++axis) {
    double mean = 0;
    for (int atom = 0; atom < all_atoms; ++atom) mean += momenta[3 * atom + axis] / all_atoms;
    const auto momentum = [&](int atom) { return momenta[3 * atom + axis] - mean; };
    double energy = 0;
    for (int atom = 0; atom < all_atoms; ++atom) {
      energy += momentum(atom) * momentum(atom) / (2 * masses[atom % atoms]);
    }
    const double scale = std::sqrt(all_atoms * thermal_energy / 2 / energy);
    for (int atom = 0; atom < all_atoms; ++atom) {
      moves_[atom / atoms][atom % atoms][axis] =
          parameters.time_step * scale * momentum(atom) / masses[atom % atoms];
    }
  }
}

Vector Start::oxygen_position(int number) const {
  // If the number of molecules is not a cube, the empty sites are evenly spread.
  const std::int64_t side = sites_per_side_;
  std::int64_t site = number * side * side * side / std::ssize(moves_);
  Vector position;
  for (int axis = 2; axis >= 0; --axis, site /= side) {
    position[axis] = (static_cast<double>(site % side) + 0.5) * spacing_;
  }
  return position;
}

Molecule Start::molecule(int number) const {
  const double forward = rest_bond * std::cos(rest_angle / 2);
  const double sideways = rest_bond * std::sin(rest_angle / 2);
  const Vector centre = oxygen_position(number);
  Molecule made{};
  made.taylor[0] = {centre + Vector{forward, sideways, 0}, centre,
                    centre + Vector{forward, -sideways, 0}};
  made.taylor[1] = moves_[number];
  made.place_charge();
  return made;
}

}  // namespace water

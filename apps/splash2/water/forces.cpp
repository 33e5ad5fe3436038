#include "forces.hpp"

namespace water {
namespace {

// Within a molecule.

/// `coefficient` times aⁱ bʲ tᵏ, and the same with a and b exchanged if that is another term. The
/// variables are the two bonds' stretches, as fractions of their length, and the angle's change.
struct Term {
  double coefficient;
  int first_power;
  int second_power;
  int bend_power;
};

constexpr std::array<Term, 19> internal_terms{{
    {0.256298, 2, 0, 0},   {0.024049, 0, 0, 2},  {-0.005823, 1, 1, 0}, {0.016452, 1, 0, 1},
    {-0.57191, 3, 0, 0},   {-0.007636, 0, 0, 3}, {-0.001867, 2, 1, 0}, {-0.002047, 2, 0, 1},
    {-0.0094245, 1, 0, 2}, {-0.03083, 1, 1, 1},  {0.8431, 4, 0, 0},    {-0.00193, 0, 0, 4},
    {-0.003, 3, 1, 0},     {0.0036, 2, 2, 0},    {-0.012, 3, 0, 1},    {0.006, 2, 1, 1},
    {-0.0048, 2, 0, 2},    {0.0211, 1, 1, 2},    {0.006263, 1, 0, 3},
}};

/// The powers of a variable up to the fourth, and their derivatives.
struct Powers {
  std::array<double, 5> value;
  std::array<double, 5> slope;

  explicit Powers(double x)
      : value{1, x, x * x, x * x * x, x * x * x * x},
        slope{0, 1, 2 * x, 3 * x * x, 4 * x * x * x} {}
};

/// A molecule's shape, with its energy and the energy's derivatives.
struct Shape {
  std::array<Vector, 2> direction;
  std::array<double, 2> bond;
  double cosine;
  double energy = 0;
  std::array<double, 2> by_bond{};
  double by_angle = 0;

  explicit Shape(const Molecule& molecule) {
    for (int side = 0; side < 2; ++side) {
      const Vector arm = molecule.position()[hydrogens[side]] - molecule.position()[oxygen];
      bond[side] = length(arm);
      direction[side] = arm / bond[side];
    }
    cosine = dot(direction[0], direction[1]);
    const std::array stretch{Powers(bond[0] / rest_bond - 1), Powers(bond[1] / rest_bond - 1)};
    const Powers bend(std::acos(cosine) - rest_angle);
    for (const Term& term : internal_terms) {
      add(term.coefficient, {term.first_power, term.second_power}, term.bend_power, stretch, bend);
      if (term.first_power == term.second_power) continue;
      add(term.coefficient, {term.second_power, term.first_power}, term.bend_power, stretch, bend);
    }
  }

  void add(double coefficient, std::array<int, 2> power, int bend_power,
           const std::array<Powers, 2>& stretch, const Powers& bend) {
    const double scale = coefficient * rest_bond * rest_bond;
    const double first = stretch[0].value[power[0]];
    const double second = stretch[1].value[power[1]];
    const double bent = bend.value[bend_power];
    energy += scale * first * second * bent;
    by_bond[0] += scale / rest_bond * stretch[0].slope[power[0]] * second * bent;
    by_bond[1] += scale / rest_bond * first * stretch[1].slope[power[1]] * bent;
    by_angle += scale * first * second * bend.slope[bend_power];
  }
};

// Between molecules.

constexpr double coulomb = 0.07152158;
/// The middle one sits at the charge site.
constexpr std::array<double, atoms> charges{1, -2, 1};

const Vector& charge_position(const Molecule& molecule, int charge) {
  return charge == oxygen ? molecule.charge_site : molecule.position()[charge];
}

/// The atoms share the force on the charge site as they share in its position.
void spread(const PerAtom& on_charges, PerAtom& on_atoms) {
  for (const int atom : hydrogens) on_atoms[atom] += on_charges[atom];
  for (int atom = 0; atom < atoms; ++atom)
    on_atoms[atom] += site_weights[atom] * on_charges[oxygen];
}

struct ShortRange {
  double energy = 0;
  double repulsion = 0;

  ShortRange(int first_atom, int second_atom, double distance) {
    const auto add = [&](double strength, double decay) {
      const double term = strength * std::exp(-decay * distance);
      energy += term;
      repulsion += decay * term;
    };
    if (first_atom == oxygen && second_atom == oxygen) {
      add(455.3131, 5.1527107);
    } else if (first_atom != oxygen && second_atom != oxygen) {
      add(0.27879839, 2.7608437);
    } else {
      add(0.60895706, 2.9618955);
      add(-0.11447336, 2.2332641);
    }
  }
};

}  // namespace

Sums& Sums::operator+=(const Sums& other) {
  kinetic += other.kinetic;
  intramolecular += other.intramolecular;
  intermolecular += other.intermolecular;
  reaction += other.reaction;
  virial += other.virial;
  return *this;
}

double internal_energy(const Molecule& molecule) { return Shape(molecule).energy; }

double set_internal_forces(Molecule& molecule) {
  const Shape shape(molecule);
  const double sine = std::sqrt(1 - shape.cosine * shape.cosine);
  double virial = 0;
  molecule.force[oxygen] = {};
  for (int side = 0; side < 2; ++side) {
    const Vector& along = shape.direction[side];
    const Vector closing = (shape.direction[1 - side] - shape.cosine * along) / sine;
    const Vector force = shape.by_angle / shape.bond[side] * closing - shape.by_bond[side] * along;
    molecule.force[hydrogens[side]] = force;
    molecule.force[oxygen] -= force;
    virial -= shape.by_bond[side] * shape.bond[side];
  }
  return virial;
}

Vector PairModel::separation(const Vector& to, const Vector& from) const {
  Vector offset = to - from;
  for (double& component : offset.components) {
    if (std::abs(component) > box_ / 2) component -= std::copysign(box_, component);
  }
  return offset;
}

Contact PairModel::contact(const Molecule& first, const Molecule& second) const {
  int near = 0;
  for (int mine = 0; mine < atoms; ++mine) {
    for (int theirs = 0; theirs < atoms; ++theirs) {
      const Vector offset =
          separation(charge_position(first, mine), charge_position(second, theirs));
      near += squared(offset) < cutoff_ * cutoff_ ? 1 : 0;
    }
  }
  return near == 0 ? Contact::none : near == atoms * atoms ? Contact::all : Contact::some;
}

Sums PairModel::energy(const Molecule& first, const Molecule& second, Contact contact) const {
  Sums sums;
  if (contact == Contact::none) return sums;
  for (int mine = 0; mine < atoms; ++mine) {
    for (int theirs = 0; theirs < atoms; ++theirs) {
      const Vector offset =
          separation(charge_position(first, mine), charge_position(second, theirs));
      const double distance = std::min(length(offset), cutoff_);
      const double strength = coulomb * charges[mine] * charges[theirs];
      sums.intermolecular += strength / distance;
      sums.reaction += strength * distance * distance / (2 * cutoff_ * cutoff_ * cutoff_);
      if (contact != Contact::all) continue;
      const double apart = length(separation(first.position()[mine], second.position()[theirs]));
      sums.intermolecular += ShortRange(mine, theirs, apart).energy;
    }
  }
  return sums;
}

double PairModel::add_forces(const Molecule& first, const Molecule& second, PerAtom& on_first,
                             PerAtom& on_second) const {
  const double reaction_field = 1 / (cutoff_ * cutoff_ * cutoff_);
  double virial = 0;
  int near = 0;
  PerAtom on_my_charges{};
  PerAtom on_their_charges{};
  for (int mine = 0; mine < atoms; ++mine) {
    for (int theirs = 0; theirs < atoms; ++theirs) {
      const Vector offset =
          separation(charge_position(first, mine), charge_position(second, theirs));
      const double distance_squared = squared(offset);
      if (distance_squared >= cutoff_ * cutoff_) continue;
      ++near;
      const double push = coulomb * charges[mine] * charges[theirs] *
                          (1 / (distance_squared * std::sqrt(distance_squared)) - reaction_field);
      on_my_charges[mine] += push * offset;
      on_their_charges[theirs] -= push * offset;
      virial += push * distance_squared;
    }
  }
  if (near == 0) return 0;
  spread(on_my_charges, on_first);
  spread(on_their_charges, on_second);
  if (near < atoms * atoms) return virial;

  for (int mine = 0; mine < atoms; ++mine) {
    for (int theirs = 0; theirs < atoms; ++theirs) {
      const Vector offset = separation(first.position()[mine], second.position()[theirs]);
      const double distance = length(offset);
      const double repulsion = ShortRange(mine, theirs, distance).repulsion;
      on_first[mine] += repulsion / distance * offset;
      on_second[theirs] -= repulsion / distance * offset;
      virial += repulsion * distance;
    }
  }
  return virial;
}

}  // namespace water

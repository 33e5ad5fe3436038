// Greengard and Rokhlin's expansions. With points as complex numbers, they approximate
// f(z) = Σ q / (z − zⱼ); the field is minus its conjugate.
#pragma once

#include <array>
#include <complex>
#include <cstdint>

#include "grid.hpp"
#include "particle.hpp"

namespace fmm {

using Complex = std::complex<double>;
using Bounds = particles::Bounds<2>;
using Grid = particles::Grid<2>;

inline constexpr int quadrants = 4;

/// The place of a box in the quadtree.
struct Square {
  int level;
  /// Counted in squares of this level.
  std::array<std::int64_t, 2> index;
  Vector centre;
  double side;

  static Square root(const Grid& grid);
  Square child(int quadrant) const;
  /// Whether the two overlap, or share an edge or a corner.
  bool touches(const Square& other) const;
};

// In both kinds of expansion, w is the offset from the square's centre in units of its side. That
// keeps the terms within range however deep the tree is.

/// f = Σ aₖ / wᵏ⁺¹ / side, for sources inside the square and points well away from it.
struct Multipole {
  std::array<Complex, most_terms> terms;
};

/// f = Σ aₖ wᵏ, for sources well away from the square and points inside it.
struct Local {
  std::array<Complex, most_terms> terms;
};

/// The operations on expansions of a given length. Each expansion is passed beside its square.
class Expansions {
 public:
  explicit Expansions(int terms);

  void add_source(const Particle& source, const Square& square, Multipole& multipole) const;
  void add_source(const Particle& source, const Square& square, Local& local) const;

  /// From a child to its parent.
  void shift(const Square& from, const Multipole& source, const Square& to,
             Multipole& target) const;
  /// From a parent to its child.
  void shift(const Square& from, const Local& source, const Square& to, Local& target) const;
  /// Between squares of one size that do not touch.
  void convert(const Square& from, const Multipole& source, const Square& to, Local& target) const;

  Vector field(const Square& square, const Multipole& multipole, const Vector& point) const;
  Vector field(const Square& square, const Local& local, const Vector& point) const;

 private:
  int terms_;
  /// Entry [n][k] is n + k choose k.
  std::array<std::array<double, most_terms>, most_terms> binomials_{};
};

}  // namespace fmm

#include "expansion.hpp"

namespace fmm {
namespace {

/// Where `point` is, seen from `square`: the w of its expansions.
Complex offset_in(const Square& square, const Vector& point) {
  const Vector offset = (point - square.centre) / square.side;
  return {offset[0], offset[1]};
}

/// Complex division guards against overflow, which is slow and not needed here.
Complex inverse(Complex z) { return std::conj(z) / (z.real() * z.real() + z.imag() * z.imag()); }

Vector field_from(Complex f) { return {-f.real(), f.imag()}; }

Complex polynomial(const std::array<Complex, most_terms>& terms, int count, Complex w) {
  Complex sum = 0;
  for (int k = count - 1; k >= 0; --k) sum = sum * w + terms[k];
  return sum;
}

}  // namespace

Square Square::root(const Grid& grid) {
  return {0, {0, 0}, grid.corner + Vector::filled(grid.side / 2), grid.side};
}

Square Square::child(int quadrant) const {
  Square inner{level + 1, index, centre, side / 2};
  for (int axis = 0; axis < 2; ++axis) {
    const int upper = quadrant >> axis & 1;
    inner.index[axis] = 2 * index[axis] + upper;
    inner.centre[axis] += (upper - 0.5) * inner.side;
  }
  return inner;
}

bool Square::touches(const Square& other) const {
  if (other.level < level) return other.touches(*this);
  const int finer = other.level - level;
  for (int axis = 0; axis < 2; ++axis) {
    if (other.index[axis] + 1 < index[axis] << finer) return false;
    if (other.index[axis] > (index[axis] + 1) << finer) return false;
  }
  return true;
}

Expansions::Expansions(int terms) : terms_(terms) {
  for (int n = 0; n < terms; ++n) {
    for (int k = 0; k < terms; ++k) {
      binomials_[n][k] = n == 0 || k == 0 ? 1 : binomials_[n - 1][k] + binomials_[n][k - 1];
    }
  }
}

void Expansions::add_source(const Particle& source, const Square& square,
                            Multipole& multipole) const {
  const Complex w = offset_in(square, source.position);
  Complex term = source.charge;
  for (int k = 0; k < terms_; ++k, term *= w) multipole.terms[k] += term;
}

void Expansions::add_source(const Particle& source, const Square& square, Local& local) const {
  const Complex ratio = inverse(offset_in(square, source.position));
  Complex term = -source.charge / square.side * ratio;
  for (int k = 0; k < terms_; ++k, term *= ratio) local.terms[k] += term;
}

void Expansions::shift(const Square& from, const Multipole& source, const Square& to,
                       Multipole& target) const {
  const Complex w = offset_in(to, from.centre);
  auto terms = source.terms;
  double scale = 1;
  for (int k = 0; k < terms_; ++k, scale *= from.side / to.side) terms[k] *= scale;
  // Repeated addition builds the binomial sums.
  for (int lowest = 1; lowest < terms_; ++lowest) {
    for (int k = terms_ - 1; k >= lowest; --k) terms[k] += w * terms[k - 1];
  }
  for (int k = 0; k < terms_; ++k) target.terms[k] += terms[k];
}

void Expansions::shift(const Square& from, const Local& source, const Square& to,
                       Local& target) const {
  const Complex w = offset_in(from, to.centre);
  auto terms = source.terms;
  // Horner's rule, once for each derivative.
  for (int lowest = 0; lowest < terms_ - 1; ++lowest) {
    for (int k = terms_ - 2; k >= lowest; --k) terms[k] += w * terms[k + 1];
  }
  double scale = 1;
  for (int k = 0; k < terms_; ++k, scale *= to.side / from.side)
    target.terms[k] += scale * terms[k];
}

void Expansions::convert(const Square& from, const Multipole& source, const Square& to,
                         Local& target) const {
  const Complex ratio = inverse(offset_in(from, to.centre));
  std::array<Complex, most_terms> sums{};
  Complex power = ratio / from.side;
  for (int k = 0; k < terms_; ++k, power *= ratio) {
    const Complex term = source.terms[k] * power;
    for (int n = 0; n < terms_; ++n) sums[n] += binomials_[k][n] * term;
  }
  power = 1;
  for (int n = 0; n < terms_; ++n, power *= -ratio) target.terms[n] += sums[n] * power;
}

Vector Expansions::field(const Square& square, const Multipole& multipole,
                         const Vector& point) const {
  const Complex ratio = inverse(offset_in(square, point));
  return field_from(polynomial(multipole.terms, terms_, ratio) * ratio / square.side);
}

Vector Expansions::field(const Square& square, const Local& local, const Vector& point) const {
  return field_from(polynomial(local.terms, terms_, offset_in(square, point)));
}

}  // namespace fmm

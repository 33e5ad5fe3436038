// The check: the whole run again, serially, from the model's equations. It shares only the model's
// constants with the parallel code. Residuals alone would not do: the time step would carry a stale
// value forward into solutions that satisfy their equations perfectly.
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "ocean.hpp"

namespace splash::ocean {
namespace {

/// A whole grid in private memory, boundary included.
class Field {
 public:
  explicit Field(int side) : side_(side), values_(static_cast<std::size_t>(side) * side) {}
  int side() const { return side_; }
  double& operator()(int row, int column) { return values_[row * side_ + column]; }
  double operator()(int row, int column) const { return values_[row * side_ + column]; }

  bool inside(int row, int column) const {
    return row > 0 && column > 0 && row < side_ - 1 && column < side_ - 1;
  }
  /// Sets each point that is at least `margin` from the edge to `value(row, column)`.
  template <class Value>
  void assign(Value value, int margin = 0) {
    for (int row = margin; row < side_ - margin; ++row) {
      for (int column = margin; column < side_ - margin; ++column) {
        (*this)(row, column) = value(row, column);
      }
    }
  }
  /// The Laplacian, times the square of the spacing.
  double stencil(int row, int column) const {
    const Field& at = *this;
    return at(row - 1, column) + at(row + 1, column) + at(row, column - 1) + at(row, column + 1) -
           4 * at(row, column);
  }
  double integral() const {
    long double sum = 0;
    for (int row = 0; row + 1 < side_; ++row) {
      for (int column = 0; column + 1 < side_; ++column) {
        const Field& at = *this;
        sum +=
            at(row, column) + at(row + 1, column) + at(row, column + 1) + at(row + 1, column + 1);
      }
    }
    return static_cast<double>(sum / 4);
  }

 private:
  int side_;
  std::vector<double> values_;
};

/// The mean of three forms of the Jacobian, times the square of the spacing.
double arakawa(const Field& first, const Field& second, int row, int column) {
  const auto down = [&](const Field& at, int across) {
    return at(row + 1, column + across) - at(row - 1, column + across);
  };
  const auto right = [&](const Field& at, int below) {
    return at(row + below, column + 1) - at(row + below, column - 1);
  };
  const auto flux_form = [&](const Field& one, const Field& other) {
    return one(row + 1, column) * right(other, 1) - one(row - 1, column) * right(other, -1) -
           one(row, column + 1) * down(other, 1) + one(row, column - 1) * down(other, -1);
  };
  const double centred = down(first, 0) * right(second, 0) - right(first, 0) * down(second, 0);
  return (centred + flux_form(first, second) - flux_form(second, first)) / 12;
}

/// The equation stencil(q) + shift * q = scaled, on one grid.
struct Equation {
  Field solution;
  Field scaled;
  double shift;

  double residual(int row, int column) const {
    return scaled(row, column) - solution.stencil(row, column) - shift * solution(row, column);
  }

  double sweep() {
    const double scale = 1 / (4 - shift);
    double largest = 0;
    for (const int parity : {0, 1}) {
      for (int row = 1; row < solution.side() - 1; ++row) {
        for (int column = 2 - (row + parity) % 2; column < solution.side() - 1; column += 2) {
          const double change = residual(row, column) * scale;
          solution(row, column) -= change;
          largest = std::max(largest, std::abs(change));
        }
      }
    }
    return largest;
  }

  Equation coarsened() const {
    const int size = (solution.side() - 2) / 2;
    Equation coarse{Field(size + 2), Field(size + 2), 4 * shift};
    coarse.scaled.assign(
        [&](int row, int column) {
          const double above = row / (2.0 * size + 2);
          const double left = column / (2.0 * size + 2);
          double sum = (1 - above) * (1 - left) * residual(2 * row, 2 * column);
          if (row > 1 && column > 1) {
            sum += above * (1 - left) * residual(2 * row - 2, 2 * column) +
                   (1 - above) * left * residual(2 * row, 2 * column - 2) +
                   above * left * residual(2 * row - 2, 2 * column - 2);
          }
          return 2 * sum;
        },
        1);
    return coarse;
  }

  /// Bilinear interpolation between grids that span the same basin.
  void add(const Field& correction) {
    const double ratio = (correction.side() - 1.0) / (solution.side() - 1);
    solution.assign(
        [&](int row, int column) {
          const int top = row / 2;
          const int left = column / 2;
          const auto along = [&](int line) {
            return std::lerp(correction(line, left), correction(line, left + 1),
                             column * ratio - left);
          };
          return solution(row, column) + std::lerp(along(top), along(top + 1), row * ratio - top);
        },
        1);
  }

  /// Counts its sweeps down from `budget`, and stops if they run out.
  void solve(double tolerance, std::int64_t& budget) {
    for (double earlier = INFINITY; budget-- > 0;) {
      const double error = sweep();
      if (error < tolerance) return;
      if (std::exchange(earlier, error) * slow_convergence <= error && solution.side() > 4) {
        Equation coarse = coarsened();
        coarse.solve(coarse_tolerance * error, budget);
        add(coarse.solution);
        earlier = INFINITY;
      }
    }
  }
};

class SerialRun {
 public:
  SerialRun(const Model& model, std::span<const SolveReport> solves, Comparison& comparison)
      : model_(model), solves_(solves), comparison_(comparison) {
    for (int column = 0; column < side_; ++column) wind_.push_back(model.wind_curl(column));
    Field rim(side_);
    rim.assign([&](int row, int column) { return rim.inside(row, column) ? 0 : 1; });
    boundary_mode_.solution.assign(
        [&](int row, int column) { return rim.stencil(row, column) / (4 - lambda * area_); }, 1);
    solve(boundary_mode_, rim);
    for (int done = 0; done < model.steps(); ++done) step();
  }

  const Field& stream(int layer) const { return streams_[layer]; }
  const Field& earlier_stream(int layer) const { return earlier_streams_[layer]; }

 private:
  Equation blank() const { return {Field(side_), Field(side_), lambda * area_}; }

  template <class Value>
  void solve(Equation& equation, const Value& right_side) {
    equation.scaled.assign([&](int row, int column) {
      const double value = right_side(row, column);
      if (!equation.solution.inside(row, column)) equation.solution(row, column) = value;
      return value * area_;
    });
    std::int64_t budget = solves_[solved_++].sweeps;
    equation.solve(model_.tolerance, budget);
    comparison_.same_sweeps &= budget == 0;
    Box{{1, side_ - 1}, {1, side_ - 1}}.for_each([&](int row, int column) {
      comparison_.residual.add(equation.residual(row, column) / model_.tolerance);
    });
  }

  void laplacian(Field& result, const Field& field) const {
    result.assign([&](int row, int column) {
      return field.inside(row, column) ? field.stencil(row, column) / area_ : 0;
    });
  }

  void find_tendency(int layer) {
    auto& [one, other] = scratch_;
    laplacian(one, earlier_streams_[layer]);
    laplacian(other, one);
    laplacian(one, streams_[layer]);
    one.assign(
        [&](int row, int column) { return one(row, column) + model_.coriolis(row, column); });
    tendencies_[layer].assign(
        [&](int row, int column) {
          const double advection = arakawa(one, streams_[layer], row, column);
          return (advection - friction * other.stencil(row, column)) / area_;
        },
        1);
  }

  void step() {
    find_tendency(0);
    find_tendency(1);
    solve(baroclinic_, [&](int row, int column) {
      // J(u - l, 0.8 u + 0.2 l) = J(u, l), since J is bilinear and antisymmetric.
      const double coupling =
          streams_[0].inside(row, column) ? arakawa(streams_[0], streams_[1], row, column) : 0;
      return tendencies_[0](row, column) - tendencies_[1](row, column) + lambda * coupling / area_ +
             wind_[column] / upper_depth;
    });
    solve(barotropic_, [&](int row, int column) {
      return (upper_depth * tendencies_[0](row, column) +
              lower_depth * tendencies_[1](row, column) + wind_[column]) /
             total_depth;
    });
    const double excess = baroclinic_.solution.integral() / boundary_mode_.solution.integral();
    for (const int layer : {0, 1}) {
      const double share = layer == 0 ? lower_share : -upper_share;
      earlier_streams_[layer].assign([&](int row, int column) {
        const double rate = barotropic_.solution(row, column) +
                            share * (baroclinic_.solution(row, column) -
                                     excess * boundary_mode_.solution(row, column));
        return earlier_streams_[layer](row, column) + 2 * model_.time_step * rate;
      });
    }
    std::swap(streams_, earlier_streams_);
  }

  using Pair = std::array<Field, 2>;

  Model model_;
  std::span<const SolveReport> solves_;
  Comparison& comparison_;
  std::size_t solved_ = 0;
  int side_ = static_cast<int>(model_.side);
  double area_ = model_.spacing * model_.spacing;
  std::vector<double> wind_;
  Pair streams_{Field(side_), Field(side_)};
  Pair earlier_streams_ = streams_;
  Pair tendencies_ = streams_;
  Pair scratch_ = streams_;
  Equation boundary_mode_ = blank();
  Equation baroclinic_ = blank();
  Equation barotropic_ = blank();
};

double largest_magnitude(const Field& field) {
  WorstError largest;
  Box{{0, field.side()}, {0, field.side()}}.for_each(
      [&](int row, int column) { largest.add(field(row, column)); });
  return largest.value();
}

}  // namespace

Comparison compare_with_serial_run(const Problem& problem) {
  Comparison comparison;
  const SerialRun serial(problem.model, problem.solves, comparison);
  // The lower layer barely moves: it is a small difference of terms the size of the upper one.
  const double scale = largest_magnitude(serial.stream(0));
  const auto compare = [&](const Grid& found, const Field& expected) {
    for (int worker = 0; worker < problem.team.size(); ++worker) {
      const Patch patch = found.patch(worker);
      found.owned(worker).for_each([&](int row, int column) {
        comparison.error.add((patch(row, column) - expected(row, column)) / scale);
      });
    }
  };
  for (const int layer : {0, 1}) {
    compare(problem.fields.layers[layer].stream, serial.stream(layer));
    compare(problem.fields.layers[layer].earlier_stream, serial.earlier_stream(layer));
  }
  return comparison;
}

}  // namespace splash::ocean

// The parallel time step. A worker writes only its own subgrids, and reads the ring around them.
#include <algorithm>
#include <vector>

#include "ocean.hpp"
#include "vectorised.hpp"

namespace splash::ocean {
namespace {

/// result = scale * (the five-point Laplacian of `field`)
SPLASH_VECTORISED void laplacian(Patch result, Patch field, Box box, double scale) {
  box.for_each([=](auto row, auto column) {
    result(row, column) = scale * (field.sum_of_neighbours(row, column) - 4 * field(row, column));
  });
}

/// result += scale * (twelve times Arakawa's Jacobian, which conserves energy and enstrophy)
SPLASH_VECTORISED void add_jacobian(Patch result, Patch first, Patch second, Box box,
                                    double scale) {
  for (std::int64_t row = box.rows.begin; row < box.rows.end; ++row) {
    SPLASH_INDEPENDENT_PASSES
    for (std::int64_t column = box.columns.begin; column < box.columns.end; ++column) {
      const auto other = [&](int down, int across) { return second(row + down, column + across); };
      const auto one = [&](int down, int across) { return first(row + down, column + across); };
      const double sides =
          one(1, 0) * (other(0, 1) + other(1, 1) - other(0, -1) - other(1, -1)) -
          one(-1, 0) * (other(0, 1) + other(-1, 1) - other(0, -1) - other(-1, -1)) -
          one(0, 1) * (other(1, 0) + other(1, 1) - other(-1, 0) - other(-1, 1)) +
          one(0, -1) * (other(1, 0) + other(1, -1) - other(-1, 0) - other(-1, -1));
      const double corners =
          one(1, 1) * (other(0, 1) - other(1, 0)) + one(-1, -1) * (other(0, -1) - other(-1, 0)) +
          one(-1, 1) * (other(-1, 0) - other(0, 1)) + one(1, -1) * (other(1, 0) - other(0, -1));
      result(row, column) += scale * (sides + corners);
    }
  }
}

class Worker {
 public:
  Worker(Problem& problem, int id)
      : problem_(problem),
        team_(problem.team),
        model_(problem.model),
        fields_(problem.fields),
        id_(id),
        interior_(fields_.shear.interior(id)),
        owned_(fields_.shear.owned(id)),
        laplacian_scale_(1 / (model_.spacing * model_.spacing)) {
    for (std::int64_t column = 0; column < model_.side; ++column) {
      wind_curl_.push_back(model_.wind_curl(column));
    }
  }

  /// Returns false, on every worker, if a solve did not converge.
  bool run() {
    fields_.for_each([this](const Grid& grid, const char* /*name*/) { grid.clear(id_); });
    problem_.multigrid.clear(id_);
    if (!find_boundary_mode() || !step()) return false;
    team_.begin_timed_part(id_);
    watch_ = Stopwatch();
    for (int done = 1; done < model_.steps(); ++done) {
      if (!step()) return false;
    }
    watch_.lap();
    team_.end_timed_part(id_);
    return true;
  }

  const std::vector<SolveReport>& solves() const { return solves_; }
  const PhaseTimes& times() const { return watch_.times(); }

 private:
  Patch own(const Grid& grid) const { return grid.patch(id_); }
  /// For a stencil. A barrier must lie between this and any write of `grid`.
  Patch with_ghosts(const Grid& grid) const {
    grid.refresh_ghosts(id_);
    return own(grid);
  }
  bool on_boundary(std::int64_t index) const { return index == 0 || index == model_.side - 1; }

  bool solve(const Grid& right_side, const Grid& solution) {
    watch_.lap();
    solves_.push_back(problem_.multigrid.solve(team_, id_, right_side, solution));
    watch_.lap(solving);
    return solves_.back().converged;
  }

  /// By the trapezoidal rule, over the whole basin. Every worker gets the result.
  double integral(const Grid& grid) const {
    const Patch values = own(grid);
    double part = 0;
    owned_.for_each([&](auto row, auto column) {
      part += (on_boundary(row) ? 0.5 : 1) * (on_boundary(column) ? 0.5 : 1) * values(row, column);
    });
    SharedSum& sum = *problem_.integral;
    {
      const edgedsm::Guard guard(sum.lock);
      sum.value += part;
    }
    team_.barrier();
    const double whole = sum.value;
    team_.barrier();
    // All have read it, and a solve comes before its next use.
    if (id_ == 0) sum.value = 0;
    return whole;
  }

  bool find_boundary_mode() {
    const Patch right_side = own(fields_.baroclinic.forcing);
    const Patch guess = own(fields_.boundary_mode);
    const double diagonal = 4 - lambda / laplacian_scale_;
    owned_.for_each([&](auto row, auto column) {
      right_side(row, column) = on_boundary(row) || on_boundary(column) ? 1 : 0;
      // What one Jacobi sweep makes of that.
      guess(row, column) = (on_boundary(row - 1) + on_boundary(row + 1) + on_boundary(column - 1) +
                            on_boundary(column + 1)) /
                           diagonal;
    });
    if (!solve(fields_.baroclinic.forcing, fields_.boundary_mode)) return false;
    boundary_mode_integral_ = integral(fields_.boundary_mode);
    return true;
  }

  bool step() {
    differentiate_streams();
    team_.barrier();
    differentiate_again();
    team_.barrier();
    find_tendencies();
    find_forcing();
    team_.barrier();
    if (!solve(fields_.baroclinic.forcing, fields_.baroclinic.solution)) return false;
    // The interface between the layers must not rise on average, or water would be lost.
    const double excess = integral(fields_.baroclinic.solution) / boundary_mode_integral_;
    if (!solve(fields_.barotropic.forcing, fields_.barotropic.solution)) return false;
    leapfrog(fields_.layers[0], lower_share, excess);
    leapfrog(fields_.layers[1], -upper_share, excess);
    team_.barrier();
    return true;
  }

  void differentiate_streams() const {
    for (const Layer& layer : fields_.layers) {
      const Patch vorticity = own(layer.vorticity);
      laplacian(vorticity, with_ghosts(layer.stream), interior_, laplacian_scale_);
      owned_.for_each([&, model = model_](auto row, auto column) {
        const double relative =
            on_boundary(row) || on_boundary(column) ? 0 : vorticity(row, column);
        vorticity(row, column) = relative + model.coriolis(row, column);
      });
      laplacian(own(layer.curvature), with_ghosts(layer.earlier_stream), interior_,
                laplacian_scale_);
    }
    const Patch upper = own(fields_.layers[0].stream);
    const Patch lower = own(fields_.layers[1].stream);
    const Patch shear = own(fields_.shear);
    const Patch blended = own(fields_.blended_stream);
    owned_.for_each([=](auto row, auto column) {
      shear(row, column) = upper(row, column) - lower(row, column);
      blended(row, column) = lower_share * upper(row, column) + upper_share * lower(row, column);
    });
  }

  void differentiate_again() const {
    for (const Layer& layer : fields_.layers) {
      laplacian(own(layer.second_curvature), with_ghosts(layer.curvature), interior_,
                laplacian_scale_);
    }
  }

  void find_tendencies() const {
    for (const Layer& layer : fields_.layers) {
      laplacian(own(layer.tendency), with_ghosts(layer.second_curvature), interior_,
                -friction * laplacian_scale_);
      // The stream's ghosts are still current.
      add_jacobian(own(layer.tendency), with_ghosts(layer.vorticity), own(layer.stream), interior_,
                   laplacian_scale_ / 12);
    }
  }

  void find_forcing() const {
    const Patch upper = own(fields_.layers[0].tendency);
    const Patch lower = own(fields_.layers[1].tendency);
    const Patch baroclinic = own(fields_.baroclinic.forcing);
    const Patch barotropic = own(fields_.barotropic.forcing);
    owned_.for_each([=, wind = wind_curl_.data()](auto row, auto column) {
      baroclinic(row, column) =
          upper(row, column) - lower(row, column) + wind[column] / upper_depth;
      barotropic(row, column) = upper_share * upper(row, column) +
                                lower_share * lower(row, column) + wind[column] / total_depth;
    });
    add_jacobian(baroclinic, with_ghosts(fields_.shear), with_ghosts(fields_.blended_stream),
                 interior_, lambda * laplacian_scale_ / 12);
  }

  /// `share` is the layer's part in the baroclinic mode.
  void leapfrog(const Layer& layer, double share, double excess) const {
    const Patch stream = own(layer.stream);
    const Patch earlier = own(layer.earlier_stream);
    const Patch baroclinic = own(fields_.baroclinic.solution);
    const Patch barotropic = own(fields_.barotropic.solution);
    const Patch boundary_mode = own(fields_.boundary_mode);
    owned_.for_each([=, two_steps = 2 * model_.time_step](auto row, auto column) {
      const double conserving = baroclinic(row, column) - excess * boundary_mode(row, column);
      const double next =
          earlier(row, column) + two_steps * (barotropic(row, column) + share * conserving);
      earlier(row, column) = stream(row, column);
      stream(row, column) = next;
    });
  }

  Problem& problem_;
  Team& team_;
  Model model_;
  Fields fields_;
  int id_;
  Box interior_;
  Box owned_;
  double laplacian_scale_;
  std::vector<double> wind_curl_;
  double boundary_mode_integral_ = 0;
  std::vector<SolveReport> solves_;
  Stopwatch watch_;
};

}  // namespace

void simulate(Problem& problem, int worker) {
  Worker self(problem, worker);
  if (self.run()) problem.times[worker] = self.times();
  if (worker == 0) std::copy(self.solves().begin(), self.solves().end(), problem.solves.begin());
}

}  // namespace splash::ocean

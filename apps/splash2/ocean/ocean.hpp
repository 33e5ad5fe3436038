// Ocean: eddies in a two-layer basin, stepped through time with two elliptic solves a step.
#pragma once

#include <array>
#include <span>

#include "check.hpp"
#include "grid.hpp"
#include "harness.hpp"
#include "model.hpp"
#include "multigrid.hpp"
#include "process_statistics.hpp"

namespace splash::ocean {

struct Layer {
  /// The stream function, now and one step earlier.
  Grid stream;
  Grid earlier_stream;
  /// The Laplacian of `stream`, plus the Coriolis parameter.
  Grid vorticity;
  /// The Laplacian of `earlier_stream`, taken once and twice.
  Grid curvature;
  Grid second_curvature;
  /// The rate at which advection and friction change the vorticity.
  Grid tendency;
};

/// One of the two elliptic equations. Its solution is also the next step's first guess.
struct Mode {
  Grid forcing;
  Grid solution;
};

struct Fields {
  std::array<Layer, 2> layers;
  /// The difference of the layers' stream functions, and a weighted mean of them.
  Grid shear;
  Grid blended_stream;
  /// How the difference between the layers changes, and how their mean does.
  Mode baroclinic;
  Mode barotropic;
  /// The solution that is 1 on the boundary and unforced inside.
  Grid boundary_mode;

  /// Calls `visit(grid, name)` for every grid.
  template <class Visit>
  void for_each(Visit visit) {
    for (Layer& layer : layers) {
      visit(layer.stream, "stream");
      visit(layer.earlier_stream, "earlier stream");
      visit(layer.vorticity, "vorticity");
      visit(layer.curvature, "curvature");
      visit(layer.second_curvature, "second curvature");
      visit(layer.tendency, "tendency");
    }
    visit(shear, "shear");
    visit(blended_stream, "blended stream");
    for (Mode* mode : {&baroclinic, &barotropic}) {
      visit(mode->forcing, "forcing");
      visit(mode->solution, "solution");
    }
    visit(boundary_mode, "boundary mode");
  }
};

enum Phase { solving };

/// Written in every step, so on a page of its own.
struct alignas(page_bytes) SharedSum {
  edgedsm::Lock lock;
  double value = 0;
};

struct Problem {
  Team team;
  Model model;
  Fields fields;
  Multigrid multigrid;
  SharedSum* integral;
  /// The boundary mode's solve, then two for each step. The run ends at one that does not converge.
  std::span<SolveReport> solves;
  std::span<PhaseTimes> times;
};

/// Each worker calls this. The first step is not timed.
void simulate(Problem& problem, int worker);

struct Comparison {
  /// Of the stream functions, relative to their largest value.
  WorstError error;
  /// Of the serial solutions, put back into their equations, in units of the tolerance.
  WorstError residual;
  bool same_sweeps = true;
};

/// Runs the model again, serially and on plain arrays, and compares every point.
Comparison compare_with_serial_run(const Problem& problem);

int program(int argc, char** argv, Layout layout);

}  // namespace splash::ocean

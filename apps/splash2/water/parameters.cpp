#include "parameters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace water {
namespace {

constexpr int least_molecules = 8;
constexpr int most_molecules = 1 << 22;
constexpr int most_steps = 1'000'000;
constexpr double least_cutoff = 2;
constexpr double most_cutoff = 11;

double read_cutoff(splash::TextReader& input, double box) {
  const double cutoff = input.real("the cutoff", 0, most_cutoff);
  if (cutoff == 0) return std::min(box / 2, most_cutoff);
  if (cutoff < least_cutoff || cutoff > box / 2) {
    input.fail(fmt::format(
        "the cutoff must be from {} to half the box ({:.6f}), or 0 for half the box, not {}",
        least_cutoff, std::floor(box / 2 * 1e6) / 1e6, cutoff));
  }
  return cutoff;
}

}  // namespace

double Parameters::box() const {
  const double grams = molecules * (oxygen_mass + 2 * hydrogen_mass) * grams_per_amu;
  return std::cbrt(grams / grams_per_cc) * 1e8;
}

bool Parameters::reports_after(int step) const {
  return step % std::min(print_interval, steps) == 0;
}

Parameters read_parameters(splash::TextReader& input) {
  const auto integer = [&input](std::string_view what, int least, int most) {
    return static_cast<int>(input.integer(what, least, most));
  };
  Parameters parameters;
  parameters.time_step = input.real("the time step in seconds", 1e-18, 1e-14) * 1e15;
  parameters.molecules = integer("the number of molecules", least_molecules, most_molecules);
  parameters.steps = integer("the number of steps", 1, most_steps);
  parameters.order = integer("the integrator's order", 2, highest_order);
  integer("the save interval", INT32_MIN, INT32_MAX);
  integer("the sixth number (unused)", INT32_MIN, INT32_MAX);
  parameters.print_interval = integer("the print interval", 1, INT32_MAX);
  integer("the eighth number (unused)", INT32_MIN, INT32_MAX);
  parameters.workers = input.workers_from(input.word("the number of workers"), splash::max_workers);
  parameters.cutoff = read_cutoff(input, parameters.box());
  if (const auto extra = input.token()) {
    input.fail(fmt::format("unexpected {} after the ten parameters", splash::quoted(*extra)));
  }
  return parameters;
}

Parameters ready_made(splash::Size size, int bench_molecules) {
  // A plane of this lattice lies on a boundary between cells, so molecules change cells at once.
  if (size == splash::Size::test) return {.molecules = 300, .cutoff = 5};
  if (size == splash::Size::bench) return {.molecules = bench_molecules, .steps = 6};
  return {.molecules = 131072};
}

std::vector<double> read_momenta(splash::TextReader& input, int molecules) {
  constexpr std::size_t in_original = 5298;
  const std::size_t needed = 9 * static_cast<std::size_t>(molecules);
  input.real("the first number");
  std::vector<double> momenta;
  while (momenta.size() < needed) {
    if (momenta.size() == in_original && input.at_end()) return {};
    momenta.push_back(input.real("a momentum", -1e6, 1e6));
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    double spread = 0;
    for (std::size_t at = axis; at < needed; at += 3) {
      spread = std::max(spread, std::abs(momenta[at] - momenta[axis]));
    }
    if (spread < 1e-6) input.fail("the momenta along one axis are all alike: they must be random");
  }
  return momenta;
}

}  // namespace water

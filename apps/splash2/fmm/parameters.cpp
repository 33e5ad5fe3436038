#include "parameters.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <string>

namespace fmm {
namespace {

constexpr int most_particles = 1 << 24;
constexpr int most_steps = 10;
/// This takes `most_terms`.
constexpr double finest_precision = 4e-11;

/// Reads a line that must be one of two phrases, and says whether it is the second.
bool choose(splash::TextReader& input, std::string_view first, std::string_view second) {
  const std::string what = fmt::format("'{}' or '{}'", first, second);
  const std::string_view line = splash::trimmed(input.require_line(what));
  std::string phrase;
  for (const char letter : line) {
    const bool space = letter == ' ' || letter == '\t';
    if (!space || !phrase.ends_with(' ')) phrase += space ? ' ' : letter;
  }
  if (splash::equals_ignoring_case(phrase, first)) return false;
  if (splash::equals_ignoring_case(phrase, second)) return true;
  input.fail(fmt::format("expected {}, not {}", what, splash::quoted(line)));
}

}  // namespace

int Parameters::terms() const {
  return static_cast<int>(std::ceil(-std::log(precision) / std::log(2 * std::numbers::sqrt2 - 1)));
}

Parameters read_parameters(splash::TextReader& input) {
  const auto integer = [&input](std::string_view what, int least, int most) {
    return static_cast<int>(input.integer_from(input.require_line(what), what, least, most));
  };
  const auto real = [&input](std::string_view what, double least, double most) {
    return input.real_from(input.require_line(what), what, least, most);
  };
  Parameters parameters;
  parameters.clusters = choose(input, "one cluster", "two cluster") ? 2 : 1;
  parameters.model = choose(input, "uniform", "plummer") ? Model::plummer : Model::uniform;
  parameters.particles = integer("the number of particles", 2, most_particles);
  parameters.precision = real("the precision", finest_precision, 0.1);
  parameters.workers =
      input.workers_from(input.require_line("the number of workers"), splash::max_workers);
  parameters.steps = integer("the number of steps", 1, most_steps);
  parameters.time_step = real("the time step", 1e-9, 1);
  parameters.softening = real("the softening", 0, 10);
  parameters.asks_for_bisection = choose(input, "cost zones", "orb");
  if (const auto extra = input.token()) {
    input.fail(fmt::format("unexpected {} after the nine parameters", splash::quoted(*extra)));
  }
  return parameters;
}

Parameters ready_made(splash::Size size) {
  if (size == splash::Size::test) return {.particles = 2048, .steps = 3};
  if (size == splash::Size::bench) return {.particles = 131072};
  return {.particles = 524288};
}

}  // namespace fmm

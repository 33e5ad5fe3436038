#include "parameters.hpp"

#include <fmt/core.h>

#include <cmath>

namespace barnes {
namespace {

constexpr int most_bodies = 1 << 24;
constexpr int most_steps = 100'000;

/// A value on each line. A blank line leaves the default in place.
class Form {
 public:
  explicit Form(splash::TextReader& input) : input_(input) {}

  std::string_view field(std::string_view what) {
    const auto line = input_.line();
    if (!line) {
      input_.fail(
          fmt::format("the input ends where {} should be (a blank line takes the default)", what));
    }
    return splash::trimmed(*line);
  }

  template <class Integer>
  void integer(Integer& value, std::string_view what, std::int64_t least, std::int64_t most) {
    const std::string_view text = field(what);
    if (!text.empty()) value = static_cast<Integer>(input_.integer_from(text, what, least, most));
  }

  void real(double& value, std::string_view what, double least, double most) {
    const std::string_view text = field(what);
    if (!text.empty()) value = input_.real_from(text, what, least, most);
  }

  /// No file is ever opened. A number here means that a line is missing or extra.
  void unused_file_name(std::string_view what) {
    const std::string_view text = field(what);
    if (!text.empty() && text.find_first_not_of("0123456789.") == std::string_view::npos) {
      input_.fail(fmt::format("this line should be blank or hold {}, not the number {}", what,
                              splash::quoted(text)));
    }
  }

 private:
  splash::TextReader& input_;
};

}  // namespace

int Parameters::steps() const { return static_cast<int>(std::ceil(stop_time / time_step + 0.1)); }

Parameters read_parameters(splash::TextReader& input) {
  Parameters parameters;
  Form form(input);
  form.unused_file_name("the input file's name");
  form.integer(parameters.bodies, "the number of bodies", 2, most_bodies);
  form.integer(parameters.seed, "the seed", 0, INT32_MAX);
  form.unused_file_name("the output file's name");
  form.real(parameters.time_step, "the time step", 1e-9, 10);
  form.real(parameters.softening, "the softening", 0, 10);
  form.real(parameters.tolerance, "the tolerance", 0, 2);
  form.real(parameters.cells_per_leaf, "the number of cells per leaf", 0.001, 100);
  form.real(parameters.leaves_per_body, "the number of leaves per body", 0.001, 100);
  form.real(parameters.stop_time, "the stop time", 0, 1e6);
  if (parameters.stop_time / parameters.time_step >= most_steps) {
    input.fail(fmt::format("the stop time {} is too far off: the limit is {} steps of {}",
                           parameters.stop_time, most_steps, parameters.time_step));
  }
  form.real(parameters.output_interval, "the output interval", 0, 1e6);
  if (const std::string_view workers = form.field("the number of workers"); !workers.empty()) {
    parameters.workers = input.workers_from(workers, splash::max_workers);
  }
  if (const auto extra = input.token()) {
    input.fail(fmt::format("unexpected {} after the twelve parameters", splash::quoted(*extra)));
  }
  return parameters;
}

Parameters ready_made(splash::Size size) {
  if (size == splash::Size::test) return {.bodies = 1024};
  if (size == splash::Size::bench) return {.bodies = 65536, .stop_time = 0.175};
  return {.bodies = 131072};
}

}  // namespace barnes

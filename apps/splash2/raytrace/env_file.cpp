#include "env_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

namespace raytrace {
namespace {

constexpr int most_pixels_a_side = 8192;
/// In units of the model's size. From further off, rounding would blur the smallest details.
constexpr double furthest_position = 1e4;
constexpr double brightest = 1e3;

class EnvReader {
 public:
  explicit EnvReader(splash::TextReader& text) : text_(text) {}

  Environment read() {
    while (const auto word = text_.token()) {
      if (word->starts_with('#')) {
        text_.line();
        continue;
      }
      keyword_ = *word;
      for (char& letter : keyword_) letter = std::tolower(static_cast<unsigned char>(letter));
      if (!read_files() && !read_view() && !read_lighting() && !read_method()) {
        text_.fail(fmt::format("unknown keyword {}", splash::quoted(*word)));
      }
    }
    if (result_.geometry_path.empty()) text_.fail("no `geometry` line names the .geo file");
    if (length(settings_.centre - settings_.eye) < 1e-9) {
      text_.fail("`eye` and `center` are the same point, so the view has no direction");
    }
    if (!use_grid_) settings_.grid = {.side = 1, .most_depth = 0};
    return std::move(result_);
  }

 private:
  // Each of these four reads the keyword's values and returns true, if the keyword is one of its.
  bool read_files() {
    if (keyword_ == "geometry") {
      result_.geometry_path = text_.word(a_value());
    } else if (keyword_ == "rlfile") {
      result_.picture_path = text_.word(a_value());
    } else {
      return false;
    }
    return true;
  }

  bool read_view() {
    if (keyword_ == "resolution") {
      settings_.width = integer(1, most_pixels_a_side);
      settings_.height = integer(1, most_pixels_a_side);
    } else if (keyword_ == "eye") {
      settings_.eye = position();
    } else if (keyword_ == "center") {
      settings_.centre = position();
    } else if (keyword_ == "viewangle") {
      settings_.view_angle_degrees = text_.real(a_value(), 0.001, 179);
    } else if (keyword_ == "project") {
      settings_.perspective = either("perspective", "orthographic");
    } else if (keyword_ == "modelxform") {
      result_.model_transform = transform();
    } else {
      return false;
    }
    return true;
  }

  bool read_lighting() {
    if (keyword_ == "background") {
      settings_.background = colour();
    } else if (keyword_ == "ambient") {
      settings_.ambient = colour();
    } else if (keyword_ == "light") {
      if (settings_.light_count == most_lights) {
        text_.fail(fmt::format("a scene may have at most {} lights", most_lights));
      }
      settings_.lights[settings_.light_count++] = {position(), colour(), integer(0, 1) == 0};
    } else if (keyword_ == "shadows") {
      settings_.shadows = either("on", "off");
    } else if (keyword_ == "shading") {
      settings_.shading = either("on", "off");
    } else if (keyword_ == "maxlevel") {
      settings_.most_levels = integer(0, 16);
    } else if (keyword_ == "minweight") {
      settings_.least_weight = text_.real(a_value(), 0, 1);
    } else {
      return false;
    }
    return true;
  }

  bool read_method() {
    if (keyword_ == "block") {
      settings_.tiles_across = integer(1, most_pixels_a_side);
      settings_.tiles_down = integer(1, most_pixels_a_side);
    } else if (keyword_ == "bundle") {
      settings_.job_width = integer(1, most_pixels_a_side);
      settings_.job_height = integer(1, most_pixels_a_side);
    } else if (keyword_ == "traversal") {
      use_grid_ = either("huniform", "list");
    } else if (keyword_ == "hu_gridsize") {
      settings_.grid.side = integer(1, 128);
    } else if (keyword_ == "hu_maxprims") {
      settings_.grid.most_primitives = integer(0, 1'000'000'000);
    } else if (keyword_ == "hu_maxsubdiv") {
      settings_.grid.most_depth = integer(0, 16);
    } else if (keyword_ == "hu_numbuckets" || keyword_ == "hu_lazy") {
      integer(0, 1'000'000'000);  // Cells are not hashed, and all are built before the run.
    } else {
      return false;
    }
    return true;
  }

  std::string a_value() const { return fmt::format("a value of `{}`", keyword_); }
  int integer(int least, int most) { return text_.integer(a_value(), least, most); }
  Vec3 triple(double least, double most) {
    Vec3 values;
    for (double& value : values.axes) value = text_.real(a_value(), least, most);
    return values;
  }
  Vec3 position() { return triple(-furthest_position, furthest_position); }
  Colour colour() { return triple(0, brightest); }

  bool either(std::string_view yes, std::string_view no) {
    const std::string_view word = text_.word(a_value());
    if (splash::equals_ignoring_case(word, yes)) return true;
    if (splash::equals_ignoring_case(word, no)) return false;
    text_.fail(
        fmt::format("`{}` must be {} or {}, not {}", keyword_, yes, no, splash::quoted(word)));
  }

  Transform transform() {
    Transform map;
    for (Vec3* row : {&map.rows[0], &map.rows[1], &map.rows[2], &map.shift}) {
      *row = triple(-1e9, 1e9);
      if (text_.real(a_value()) != (row == &map.shift ? 1 : 0)) {
        text_.fail("the last column of `modelxform` must be 0 0 0 1: a shift goes in the last row");
      }
    }
    if (map.determinant() == 0) text_.fail("`modelxform` flattens the model: its determinant is 0");
    return map;
  }

  splash::TextReader& text_;
  std::string keyword_;
  Environment result_;
  Settings& settings_ = result_.settings;
  bool use_grid_ = true;
};

}  // namespace

Environment read_env(splash::TextReader& text) { return EnvReader(text).read(); }

}  // namespace raytrace

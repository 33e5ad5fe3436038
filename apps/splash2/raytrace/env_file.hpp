// The .env file: view, lights and method.
#pragma once

#include <string>

#include "input.hpp"
#include "settings.hpp"

namespace raytrace {

struct Environment {
  Settings settings;
  Transform model_transform;
  std::string geometry_path;
  /// Empty if the file names none.
  std::string picture_path;
};

Environment read_env(splash::TextReader& text);

}  // namespace raytrace

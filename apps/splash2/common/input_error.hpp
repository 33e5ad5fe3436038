#pragma once

#include <stdexcept>

namespace splash {

/// Bad options or input. `run_main` prints it and exits with 2.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace splash

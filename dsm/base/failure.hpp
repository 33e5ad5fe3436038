// Messages and fatal errors that are safe in the fault handler: no malloc and no stdio.
// The wiring defines them, and `fail`: a real node ends its job, and the simulator names its seed.
#pragma once

#include <fmt/core.h>

#include <string_view>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

[[noreturn]] void vfail(fmt::string_view format, fmt::format_args arguments);
void vsay(fmt::string_view format, fmt::format_args arguments);

/// fmt 9 has only the conversion, which fmt 12 deprecates.
fmt::string_view text_of_format(const auto& format) {
  if constexpr (requires { format.get(); }) {
    return format.get();
  } else {
    return format;
  }
}

template <class... Arguments>
[[noreturn]] void fail_with(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  vfail(text_of_format(format), fmt::make_format_args(arguments...));
}

/// Writes a line to stderr, with this node's number.
template <class... Arguments>
void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  vsay(text_of_format(format), fmt::make_format_args(arguments...));
}

/// Ends the job unless `rule` holds. These checks are always on: a wrong value costs more.
inline void invariant(bool holds, std::string_view rule) {
  if (!holds) [[unlikely]]
    fail_with("internal error: this should hold, and does not: {}", rule);
}

/// Ends the job because the system call `what` has just failed.
[[noreturn]] void fail_errno(std::string_view what);
/// Stops the calling thread for good, while the job ends around it.
[[noreturn]] void park();

}  // namespace edgedsm

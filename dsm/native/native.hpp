// What the parts of the native runtime ask of each other.
#pragma once

#include <string_view>

namespace edgedsm::native {

inline constexpr int max_workers = 4096;

/// Ends the program, naming `cause`.
[[noreturn]] void fail(std::string_view cause);

/// Whether every running worker can have a processor to itself, so that spinning delays nobody.
bool spinning_pays();

}  // namespace edgedsm::native

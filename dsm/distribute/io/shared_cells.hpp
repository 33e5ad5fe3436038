// A few words among the executable's statics, which are shared from the start at a known address.
#pragma once

#include <array>
#include <cstdint>

namespace edgedsm::distribute {

struct Repetition;

struct SharedCells {
  /// The program's view of each of the C library's variables. None is larger than two words.
  std::array<std::array<std::uintptr_t, 2>, 24> variables;
  /// The first of the calls that a node repeats before it runs any of the program's code.
  Repetition* first_repetition;
};

}  // namespace edgedsm::distribute

/// Weak, because only the executable defines it.
extern "C"
    [[gnu::weak, gnu::visibility("default")]] edgedsm::distribute::SharedCells edgedsm_shared_cells;

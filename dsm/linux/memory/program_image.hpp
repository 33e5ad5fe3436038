// What the runtime needs to know of the executable that it is loaded with.
#pragma once

#include <cstddef>
#include <cstdint>

#include "linux/memory/loaded_object.hpp"

namespace edgedsm {

struct ProgramImage {
  /// There is more than one part under `-mcmodel=medium`.
  std::vector<Statics> statics;
  /// The room to leave for its libraries' statics.
  std::size_t library_bytes = 0;
  std::uintptr_t load_address = 0;
  std::size_t file_hash = 0;
  /// It calls one of the functions that start workers.
  bool starts_workers = false;
  /// It puts code on its stack, as GCC does for a pointer to a nested function or internal
  /// procedure.
  bool runs_stack = false;

  /// What both take in the memory file, where each part starts on a block.
  std::size_t statics_bytes(std::size_t block_bytes) const;

  /// Throws if the program is linked so that its statics hold data which must stay private.
  static ProgramImage inspect();
};

/// The room that the thread-locals of the program and its libraries take.
std::size_t thread_local_bytes();

}  // namespace edgedsm

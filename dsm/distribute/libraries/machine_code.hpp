// What the library knows of the processor's instructions. Each processor has a file for it.
#pragma once

#include <cstdint>
#include <vector>

#include "libraries/functions.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// An atomic instruction that had no room for a jump, and now raises SIGILL.
struct Trap {
  std::uintptr_t instruction;
  std::uintptr_t detour;
};

/// Makes each atomic instruction of the object jump to a detour, which has the word's page guarded
/// (sync/rights.hpp), runs the instruction, and jumps back.
std::vector<Trap> patch_atomic_instructions(const LoadedObject& object);

/// Whether its code finds out which features the processor has, other than through the C library's
/// own choices.
bool asks_for_features(const LoadedObject& object);

/// Whether a compiler may have written this instruction for an atomic load.
bool may_be_atomic_load(const std::byte* instruction);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop

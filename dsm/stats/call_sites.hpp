// Finds the place in the program from which a worker has entered the runtime.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.hpp"

namespace edgedsm {

/// Call this once, before any worker runs. Stacks in the shared `heap` are read through
/// `unprotected`, which is another mapping of it, so that the search never faults.
void prepare_call_sites(Bytes heap, const std::byte* unprotected);
bool is_runtime_code(std::uintptr_t address);
/// Tells where the stack lies that the calling thread was born with.
void note_private_frames(std::uintptr_t lowest, std::size_t bytes);

/// A site with this bit is a whole parallel region, and the rest is the address of its function.
inline constexpr std::uintptr_t whole_region = std::uintptr_t{1} << 63;

/// The parallel region that the calling thread runs. It stands in for places outside the program.
struct RegionScope {
  std::uintptr_t code = 0;
  /// Frames above this address belong to the region's caller.
  std::uintptr_t top = 0;
};
void set_region_scope(RegionScope scope);

/// The innermost call on this thread's stack that is not the runtime's own, or zero if there is
/// none. It follows the runtime's frame pointers, and needs none in the program.
std::uintptr_t call_site();
/// The same for an instruction that has faulted.
std::uintptr_t site_of(std::uintptr_t instruction);

}  // namespace edgedsm

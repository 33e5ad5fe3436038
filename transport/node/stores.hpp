// How written bytes reach memory. Payloads have been checked, and so has the target's range.
#pragma once

#include "wire/format.hpp"

namespace multiedge {

/// An aligned word is stored whole.
inline void store(std::byte* target, ConstBytes bytes) {
  if (bytes.size() == sizeof(std::uint64_t) &&
      reinterpret_cast<std::uintptr_t>(target) % sizeof(std::uint64_t) == 0) {
    // Release: whoever sees the word also sees the writes that were fenced before it.
    __atomic_store_n(reinterpret_cast<std::uint64_t*>(target),
                     wire::load<std::uint64_t>(bytes.data()), __ATOMIC_RELEASE);
  } else {
    wire::put(target, bytes);
  }
}

void store_scatter(std::byte* target, ConstBytes payload);

/// Bytes outside the mask are neither read nor written: their owner may be writing them.
void store_masked(std::byte* target, ConstBytes payload);
/// What `store_masked` does on a processor without masked stores.
void store_masked_portable(std::byte* target, ConstBytes payload);

}  // namespace multiedge

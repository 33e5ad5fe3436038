// The secrets that come from a job's key. docs/security.md says what they protect.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace multiedge {

using Key = std::array<std::uint8_t, 32>;

enum class Purpose : std::uint8_t { token, sequence, probe, cipher, wrapping, multicast };

/// A secret of its own for each purpose and pair of numbers. It tells nothing of `key`.
Key derive(const Key& key, Purpose purpose, std::size_t first = 0, std::size_t second = 0);

}  // namespace multiedge

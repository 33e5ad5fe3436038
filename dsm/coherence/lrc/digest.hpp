// A cheap guess at whether a page has been rewritten.
#pragma once

#include "base/bytes.hpp"

namespace edgedsm::lrc {

/// Each of its bytes stands for one of four words that lie far apart.
inline std::uint32_t digest_of(ConstBytes page) {
  std::uint32_t digest = 0;
  for (std::size_t quarter = 0; quarter < 4; ++quarter) {
    ConstBytes word = page.subspan(page.size() / 4 * quarter + quarter * 8);
    digest = digest << 8 | take<std::uint64_t>(word) * 0x9e3779b97f4a7c15 >> 56;
  }
  return digest;
}

inline bool mostly_differ(std::uint32_t one, std::uint32_t other) {
  std::size_t changed = 0;
  for (std::uint32_t rest = one ^ other; rest != 0; rest >>= 8)
    changed += (rest & 0xff) != 0 ? 1 : 0;
  return changed >= 2;
}

}  // namespace edgedsm::lrc

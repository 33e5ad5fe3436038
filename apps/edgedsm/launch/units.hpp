// Quantities as people read them.
#pragma once

#include <fmt/core.h>

#include <string>

namespace edgedsm::command {

/// As in `12.3 MB`, in powers of 1000.
inline std::string in_bytes(double bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  const char* prefix = "kMGTPE";
  while ((bytes /= 1000) >= 999.95) ++prefix;
  return fmt::format("{:.1f} {}B", bytes, *prefix);
}

}  // namespace edgedsm::command

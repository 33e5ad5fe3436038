// The Fortran forms of a routine: its name with an underscore, and arguments by address. Those that
// take an integer or a logical have a second form, for one of eight bytes.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>

namespace edgedsm::openmp {

inline int narrow(std::int64_t value) {
  return static_cast<int>(std::clamp<std::int64_t>(value, INT_MIN, INT_MAX));
}

}  // namespace edgedsm::openmp

#define EDGEDSM_FORTRAN_QUERY(name) \
  decltype(name()) name##_() { return name(); }

#define EDGEDSM_FORTRAN_UNARY(name)                                    \
  decltype(name(0)) name##_(const int* value) { return name(*value); } \
  decltype(name(0)) name##_8_(const std::int64_t* value) { return name(narrow(*value)); }

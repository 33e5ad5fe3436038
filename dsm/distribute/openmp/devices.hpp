// The host is the only device.
#pragma once

#include "openmp/member.hpp"

namespace edgedsm::openmp {

/// The values of omp.h, whose names start with `omp_`.
inline constexpr int initial_device = -1;
inline constexpr int invalid_device = -4;
inline constexpr int default_device = -5;

/// The host's own number is the count of other devices, and so is zero.
inline bool is_host(int device) {
  if (device == default_device) device = icvs().device;
  return device == 0 || device == initial_device;
}

}  // namespace edgedsm::openmp

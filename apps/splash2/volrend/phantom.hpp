#pragma once

#include "volume.hpp"

namespace volrend {

/// The built-in volume: a skull and neck bones in soft tissue, as a CT scanner might see them.
Volume head_phantom(const Extent& extent);

}  // namespace volrend

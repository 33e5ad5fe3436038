// The .den file: a 62-byte header, then the densities.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "volume.hpp"

namespace volrend {

/// Takes either byte order. An error names `name` and the offset at fault.
Volume read_den(std::FILE* file, const std::string& name);
Volume read_den(const std::string& path);

/// The bytes of a little-endian file.
std::vector<std::byte> encode_den(const Volume& volume);

}  // namespace volrend

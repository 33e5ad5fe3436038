// Pictures in private memory, and the files that hold them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace graphics {

enum class Channels { grey = 1, rgb = 3 };

struct Image {
  int width;
  int height;
  Channels channels;
  /// Row by row, from the top left.
  std::vector<std::uint8_t> samples;
};

/// The nearest of 256 levels to an intensity from 0 to 1.
inline std::uint8_t to_level(double intensity) {
  return static_cast<std::uint8_t>((std::clamp(intensity, 0.0, 1.0) * 510 + 1) / 2);
}

// These throw if the file cannot be written.
void write_png(const std::string& path, const Image& image);
void write_tiff(const std::string& path, const Image& image);

}  // namespace graphics

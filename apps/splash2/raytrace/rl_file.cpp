#include "rl_file.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "file.hpp"

namespace raytrace {

void write_rl(const std::string& path, const graphics::Image& image) {
  constexpr int longest_run = 256;
  std::vector<std::uint8_t> bytes;
  for (const int size : {image.width, image.height}) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes.push_back(size >> shift & 0xFF);
  }
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width;) {
      const std::uint8_t* colour = &image.samples[3 * (y * image.width + x)];
      const int most = std::min(longest_run, image.width - x);
      int run = 1;
      while (run < most && std::equal(colour, colour + 3, colour + 3 * run)) ++run;
      bytes.insert(bytes.end(), colour, colour + 3);
      bytes.push_back(run - 1);
      x += run;
    }
  }
  graphics::write_file(path, std::as_bytes(std::span(bytes)));
}

}  // namespace raytrace

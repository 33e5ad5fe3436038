// The input is a .den file. A volume that is accepted must also give the same pixels whether or
// not empty space is skipped.
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <vector>

#include "casters.hpp"
#include "den_file.hpp"
#include "input_error.hpp"

namespace {

std::optional<volrend::Volume> parse(std::vector<std::uint8_t> bytes) {
  std::FILE* file = fmemopen(bytes.data(), bytes.size(), "rb");
  std::optional<volrend::Volume> volume;
  try {
    volume = volrend::read_den(file, "fuzz.den");
  } catch (const splash::InputError&) {
    volume.reset();
  }
  std::fclose(file);
  return volume;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace volrend;
  const std::optional<Volume> volume = size == 0 ? std::nullopt : parse({data, data + size});
  if (!volume) return 0;
  const Maps maps = classify(*volume);
  const std::vector<std::uint8_t> shades(normal_codes, 200);
  const int frame = data[size - 1];
  const Scene scene{maps.view(), view_of_frame(maps.extent, {.steps = 86}, frame), shades};
  SkippingCaster skip(scene);
  const MarchingCaster march{scene};
  const int side = scene.view.side;
  for (int pixel = 0; pixel < side * side; pixel += 1 + side * side / 256) {
    if (skip(pixel % side, pixel / side) != march(pixel % side, pixel / side)) std::abort();
  }
  return 0;
}

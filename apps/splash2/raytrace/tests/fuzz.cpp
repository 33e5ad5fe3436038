// The input is a .env file, a form feed, and a .geo file. A scene that is accepted must also give
// the same pixels through its grids as through one cell that holds everything.
#include <cstdlib>
#include <string_view>

#include "env_file.hpp"
#include "geo_file.hpp"
#include "grid.hpp"
#include "tracer.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace raytrace;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::size_t cut = std::min(bytes.find('\f'), size);
  try {
    splash::TextReader env(bytes.substr(0, cut), "fuzz.env");
    Environment environment = read_env(env);
    splash::TextReader geo(bytes.substr(cut), "fuzz.geo");
    const Model model = read_geo(geo, environment.model_transform);

    Settings& settings = environment.settings;
    settings.width = settings.height = 4;
    settings.most_levels = std::min(settings.most_levels, 4);
    const Hierarchy grids = build_hierarchy(model.view(), settings.grid, 2000);
    const Hierarchy one_cell = build_hierarchy(model.view(), {.side = 1, .most_depth = 0});
    Tracer fast(settings, grids.view(model.view()));
    Tracer plain(settings, one_cell.view(model.view()));
    for (int pixel = 0; pixel < 16; ++pixel) {
      if (fast.pixel(pixel % 4, pixel / 4) != plain.pixel(pixel % 4, pixel / 4)) std::abort();
    }
  } catch (const splash::InputError&) {
    return 0;
  }
  return 0;
}

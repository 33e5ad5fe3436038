// Volrend: casts rays through a volume as it turns. The volume is shared and only read; workers
// draw the tiles of their own part of the image, and then steal from the others'.
#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "casters.hpp"
#include "classify.hpp"
#include "den_file.hpp"
#include "draw.hpp"
#include "file.hpp"
#include "harness.hpp"
#include "image.hpp"
#include "input.hpp"
#include "phantom.hpp"
#include "shared_array.hpp"
#include "tiles.hpp"
#include "verify.hpp"

namespace volrend {
namespace {

using graphics::shared_array;
using graphics::shared_copy;

constexpr int most_steps = 1000;

struct FrameReport {
  std::int64_t time_us;
  std::int64_t interpolation_us;
  Counts counts;
};

/// Everything that the workers see. It lies in shared memory, as does all that it points to.
struct Shared {
  splash::Team team;
  Animation animation;
  bool adaptive;
  MapsView maps;
  View view;
  std::span<std::uint8_t> shades;
  std::span<TileQueue> queues;
  Canvas image;
  /// Every finished frame. Only worker 0 touches it.
  std::span<std::uint8_t> film;
  /// Worker by worker, then frame by frame.
  std::span<FrameReport> reports;
};

class Worker {
 public:
  Worker(Shared& shared, int id)
      : shared_(shared), id_(id), workers_(shared.team.size()), image_(shared.image) {}

  void run() {
    std::vector<FrameReport> reports(shared_.animation.frames());
    shared_.team.begin_timed_part(id_);
    for (int frame = 0; FrameReport& report : reports) report = render(frame++);
    shared_.team.end_timed_part(id_);
    std::copy(reports.begin(), reports.end(), &shared_.reports[id_ * reports.size()]);
  }

 private:
  FrameReport render(int frame) {
    if (id_ == 0) shared_.view = view_of_frame(shared_.maps.extent, shared_.animation, frame);
    shared_.team.barrier();

    FrameReport report{};
    const std::int64_t begin_us = splash::clock_us();
    const Scene scene{shared_.maps, shared_.view, shared_.shades};
    fill_shades(shared_.shades, normal_codes * id_ / workers_, normal_codes * (id_ + 1) / workers_,
                scene.view);
    SkippingCaster cast(scene);
    if (shared_.adaptive) {
      share_out_tiles([&](const Tile& tile) { image_.at(tile.x, tile.y) = cast(tile.x, tile.y); });
      const std::int64_t corners_done_us = splash::clock_us();
      share_out_tiles([&](const Tile& tile) { fill_in(tile, cast); });
      report.interpolation_us = splash::clock_us() - corners_done_us;
    } else {
      share_out_tiles([&](const Tile& tile) {
        for_each_pixel(image_, tile, [&](int x, int y) { image_.at(x, y) = cast(x, y); });
      });
    }
    report.time_us = splash::clock_us() - begin_us;
    report.counts = cast.counts();

    if (id_ == 0) {
      std::copy(image_.pixels.begin(), image_.pixels.end(),
                &shared_.film[frame * image_.pixels.size()]);
    }
    return report;
  }

  /// Between two barriers, the team calls `draw` once for every tile.
  template <class Draw>
  void share_out_tiles(Draw draw) {
    const std::span<TileQueue> queues = shared_.queues;
    queues[id_].refill(image_.side, id_, workers_);
    shared_.team.barrier();
    for (int turn = 0; turn < workers_; ++turn) {
      while (const std::optional<Tile> tile = queues[(id_ + turn) % workers_].take()) draw(*tile);
    }
    shared_.team.barrier();
  }

  /// Draws all of a tile but its first pixel, which its neighbours may be reading.
  void fill_in(const Tile& tile, SkippingCaster& cast) {
    const AdaptiveTile drawn(tile, cast, [&](int x, int y) {
      return image_.holds(x, y) ? image_.at(x, y) : cast(x, y);
    });
    for_each_pixel(image_, tile, [&](int x, int y) {
      if (x != tile.x || y != tile.y) image_.at(x, y) = drawn.at(x, y);
    });
  }

  Shared& shared_;
  const int id_;
  const int workers_;
  const Canvas image_;
};

void publish(Shared& shared, const Maps& maps) {
  const int side = image_side(maps.extent);
  const std::size_t frames = shared.animation.frames();
  splash::require_memory(3.0 * maps.extent.voxels() + 1.0 * frames * side * side);
  shared.maps = {maps.extent, maps.pyramid, shared_copy(maps.opacities, "opacities"),
                 shared_copy(maps.normals, "normals"), shared_copy(maps.pyramid_bits, "pyramid")};
  shared.shades = shared_array<std::uint8_t>(normal_codes, "shading table");
  shared.queues = shared_array<TileQueue>(shared.team.size(), "tile queues");
  shared.image = {side, shared_array<std::uint8_t>(side * side, "image")};
  shared.film = shared_array<std::uint8_t>(frames * side * side, "film");
  shared.reports = shared_array<FrameReport>(frames * shared.team.size(), "reports");
}

struct Request {
  int workers = 0;
  std::int64_t steps = 0;
  bool adaptive = false;
  /// The volume's file without its `.den`; or empty, for the phantom with this extent.
  std::string stem;
  Extent phantom{};
  std::string tiff_stem;
  std::string png_stem;
  std::string volume_stem;
};

Request request_of_size(splash::Size size) {
  switch (size) {
    case splash::Size::test:
      return {.phantom = {64, 64, 56}};
    case splash::Size::bench:
      return {.steps = 30, .phantom = {192, 192, 168}};
    case splash::Size::paper:
      return {.steps = 20, .phantom = {384, 384, 336}};
    case splash::Size::original:
      break;
  }
  return {};
}

Request read_command_line(splash::Options& options) {
  Request request = request_of_size(options.size());
  options.toggle("-a", request.adaptive, "sample adaptively, and interpolate the other pixels");
  options.integer("--steps", request.steps, 0, most_steps, "as STEPS; 0 gives four frames about y");
  options.text("--tiff", request.tiff_stem, "write the frames as TEXT_0000.tiff and so on");
  options.text("--png", request.png_stem, "write the frames as TEXT_0000.png and so on");
  options.text("--write-volume", request.volume_stem, "save the volume as TEXT.den");
  const std::vector<std::string> arguments = options.parse(3, "[WORKERS STEM [STEPS]]");
  const bool generated = options.size() != splash::Size::original;
  if (generated ? !arguments.empty() : arguments.size() < 2) {
    throw splash::InputError(
        "give either WORKERS STEM [STEPS], to read STEM.den, or --size test|bench|paper");
  }
  if (generated) return request;

  request.workers = splash::to_integer(arguments[0], "WORKERS", 1, splash::max_workers);
  request.stem = arguments[1];
  if (request.stem.ends_with(".den")) request.stem.resize(request.stem.size() - 4);
  if (arguments.size() > 2)
    request.steps = splash::to_integer(arguments[2], "STEPS", 1, most_steps);
  if (request.tiff_stem.empty()) request.tiff_stem = request.stem;
  return request;
}

Maps load_maps(const Request& request) {
  const bool generated = request.phantom.voxels() > 0;
  const Volume volume = generated ? head_phantom(request.phantom) : read_den(request.stem + ".den");
  if (!request.volume_stem.empty()) {
    if (!generated)
      graphics::require_own_file(request.volume_stem + ".den", {request.stem + ".den"});
    graphics::write_file(request.volume_stem + ".den", encode_den(volume));
  }
  return classify(volume);
}

void print_reports(const Shared& shared) {
  const int frames = shared.animation.frames();
  fmt::print("node\tframe\ttime\titime\trays\thrays\tsamples\ttrilirped\n");
  for (int frame = 0; frame < frames; ++frame) {
    for (int worker = 0; worker < shared.team.size(); ++worker) {
      const auto [time_us, interpolation_us, counts] = shared.reports[worker * frames + frame];
      fmt::print("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", worker, frame, time_us / 1000,
                 interpolation_us / 1000, counts.rays, counts.rays_in_volume, counts.samples,
                 counts.interpolated_samples);
    }
  }
}

void save_frames(const Shared& shared, const Request& request) {
  if (request.tiff_stem.empty() && request.png_stem.empty()) return;
  const int side = shared.image.side;
  const std::size_t size = shared.image.pixels.size();
  for (int frame = 0; frame < shared.animation.frames(); ++frame) {
    const auto pixels = shared.film.subspan(frame * size, size);
    const graphics::Image image{
        side, side, graphics::Channels::grey, {pixels.begin(), pixels.end()}};
    if (!request.tiff_stem.empty()) {
      graphics::write_tiff(fmt::format("{}_{:04}.tiff", request.tiff_stem, frame), image);
    }
    if (!request.png_stem.empty()) {
      graphics::write_png(fmt::format("{}_{:04}.png", request.png_stem, frame), image);
    }
  }
}

/// A stale page of the image would show the frame before.
void corrupt(const splash::Options& options, const Shared& shared) {
  std::vector<std::uint8_t> earlier(shared.image.pixels.size());
  earlier.insert(earlier.end(), shared.film.begin(), shared.film.end());
  options.corrupt_if_asked(std::as_writable_bytes(shared.film), std::as_bytes(std::span(earlier)));
}

int run(int argc, char** argv) {
  splash::Options options(argc, argv, "Renders a turning volume by ray casting.");
  const Request request = read_command_line(options);
  Shared* shared =
      edgedsm::make_shared_object<Shared>(Shared{splash::Team(options.workers(request.workers)),
                                                 {static_cast<int>(request.steps)},
                                                 request.adaptive});
  const Maps maps = load_maps(request);
  publish(*shared, maps);
  fmt::print("Volume of {} x {} x {} voxels; {} frames of {} x {} pixels; {} workers\n\n",
             maps.extent.x + 2, maps.extent.y + 2, maps.extent.z + 2, shared->animation.frames(),
             shared->image.side, shared->image.side, shared->team.size());

  edgedsm::run(shared->team.size(), [shared](int id) { Worker(*shared, id).run(); });

  print_reports(*shared);
  shared->team.print_timing_information();
  save_frames(*shared, request);
  if (!options.verify()) return 0;
  if (options.corrupt()) corrupt(options, *shared);
  return verify(maps.view(), shared->animation, request.adaptive, shared->film);
}

}  // namespace
}  // namespace volrend

int main(int argc, char** argv) { return splash::run_main(argc, argv, volrend::run); }

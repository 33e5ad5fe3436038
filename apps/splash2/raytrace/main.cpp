// Raytrace: Whitted ray tracing through nested grids. The scene is shared and only read; workers
// draw bundles of pixels from their own queues, and then steal from the others'.
#include <fmt/core.h>

#include <string>
#include <vector>

#include "env_file.hpp"
#include "file.hpp"
#include "geo_file.hpp"
#include "grid.hpp"
#include "harness.hpp"
#include "jobs.hpp"
#include "rl_file.hpp"
#include "shared_array.hpp"
#include "sphere_flake.hpp"
#include "timing.hpp"
#include "tracer.hpp"
#include "verify.hpp"

namespace raytrace {
namespace {

using graphics::shared_array;
using graphics::shared_copy;

struct WorkerReport {
  std::int64_t time_us;
  std::int64_t jobs;
  std::int64_t stolen_jobs;
  std::int64_t rays;
};

/// Everything that the workers see. It lies in shared memory, as does all that it points to.
struct Shared {
  splash::Team team;
  Settings settings;
  GridView scene;
  std::span<JobQueue> queues;
  std::span<Pixel> picture;
  std::span<WorkerReport> reports;
};

void draw(const Job& job, Tracer<GridView>& tracer, std::span<Pixel> picture, int width) {
  for (int y = job.top; y < job.bottom; ++y) {
    for (int x = job.left; x < job.right; ++x) picture[y * width + x] = tracer.pixel(x, y);
  }
}

void work(Shared& shared, int worker) {
  const Settings settings = shared.settings;
  const int workers = shared.team.size();
  Tracer tracer(settings, shared.scene);
  WorkerReport report{};
  shared.queues[worker].fill(settings, worker, workers);

  shared.team.begin_timed_part(worker);
  const std::int64_t begin_us = splash::clock_us();
  // No job is added from here on, so a queue once found empty need not be tried again.
  for (int turn = 0; turn < workers; ++turn) {
    JobQueue& queue = shared.queues[(worker + turn) % workers];
    while (const std::optional<Job> job = queue.take()) {
      draw(*job, tracer, shared.picture, settings.width);
      ++report.jobs;
      report.stolen_jobs += turn > 0;
    }
  }
  report.time_us = splash::clock_us() - begin_us;
  report.rays = tracer.rays_cast();
  shared.team.end_timed_part(worker);
  shared.reports[worker] = report;
}

void publish(Shared& shared, const Settings& settings, const Model& model, const Hierarchy& grids) {
  shared.settings = settings;
  shared.scene = {
      {shared_copy(model.materials, "materials"), shared_copy(model.primitives, "primitives"),
       shared_copy(model.corners, "corners")},
      grids.side,
      shared_copy(grids.grids, "grids"),
      shared_copy(grids.cells, "cells"),
      shared_copy(grids.members, "cell members")};
  shared.queues = shared_array<JobQueue>(shared.team.size(), "job queues");
  shared.picture = shared_array<Pixel>(settings.width * settings.height, "picture");
  shared.reports = shared_array<WorkerReport>(shared.team.size(), "reports");
}

struct Input {
  Environment environment;
  Model model;
};

Input read_scene(const std::string& env_path) {
  splash::TextReader env = splash::TextReader::open(env_path, 1 << 20);
  const Environment environment = read_env(env);
  splash::TextReader geo = splash::TextReader::open(environment.geometry_path);
  return {environment, read_geo(geo, environment.model_transform)};
}

Input generate_scene(splash::Size size, const std::string& save_as) {
  const bool small = size == splash::Size::test;
  const std::string env_text =
      sphere_flake_env(save_as.empty() ? "balls" : save_as, small ? 128 : 1024);
  const std::string geo_text = sphere_flake_geo(small ? 2 : 4);
  if (!save_as.empty()) {
    graphics::write_file(save_as + ".env", std::as_bytes(std::span(env_text)));
    graphics::write_file(save_as + ".geo", std::as_bytes(std::span(geo_text)));
  }
  splash::TextReader env(env_text, "balls.env");
  splash::TextReader geo(geo_text, "balls.geo");
  Environment environment = read_env(env);
  environment.picture_path.clear();
  return {environment, read_geo(geo, environment.model_transform)};
}

void print_reports(std::span<const WorkerReport> reports) {
  fmt::print("\nPER-PROCESS STATISTICS:\n{:>8}{:>16}{:>12}{:>12}{:>16}\n", "Proc", "Time", "Jobs",
             "Stolen", "Rays");
  for (int worker = 0; const WorkerReport report : reports) {
    fmt::print("{:>8}{:>16}{:>12}{:>12}{:>16}\n", worker++, report.time_us, report.jobs,
               report.stolen_jobs, report.rays);
  }
}

void save_picture(const Shared& shared, const std::string& rl_path, const std::string& png_path) {
  if (rl_path.empty() && png_path.empty()) return;
  graphics::Image image{shared.settings.width, shared.settings.height, graphics::Channels::rgb};
  for (const Pixel pixel : shared.picture) {
    image.samples.insert(image.samples.end(), {pixel.red, pixel.green, pixel.blue});
  }
  if (!rl_path.empty()) write_rl(rl_path, image);
  if (!png_path.empty()) graphics::write_png(png_path, image);
}

int run(int argc, char** argv) {
  splash::Options options(argc, argv, "Renders a scene by ray tracing.");
  std::int64_t samples = 1;
  std::int64_t unused_heap_mb = 32;
  bool per_worker = false;
  std::string rl_path;
  std::string png_path;
  std::string scene_stem;
  options.integer("-a", samples, 1, 1024, "samples per pixel");
  options.integer("-m", unused_heap_mb, 1, 1 << 30, "heap size in MB; has no effect");
  options.toggle("-s", per_worker, "print each worker's time and work");
  options.text("--rl", rl_path, "write the run-length picture here, in place of `rlfile`");
  options.text("--png", png_path, "write the picture as this PNG file");
  options.text("--write-scene", scene_stem, "with --size, save the scene as TEXT.env and TEXT.geo");
  const std::vector<std::string> arguments = options.parse(1, "[SCENE.env]");
  const bool generated = options.size() != splash::Size::original;
  if (generated != arguments.empty()) {
    throw splash::InputError("give either a .env file or --size test|bench|paper");
  }
  if (!generated && !scene_stem.empty()) throw splash::InputError("--write-scene needs --size");

  Shared* shared = edgedsm::make_shared_object<Shared>(Shared{splash::Team(options.workers())});
  auto [environment, model] =
      generated ? generate_scene(options.size(), scene_stem) : read_scene(arguments[0]);
  if (rl_path.empty()) rl_path = environment.picture_path;
  const auto saved = [&](const char* ending) {
    return scene_stem.empty() ? "" : scene_stem + ending;
  };
  const std::string env_path = generated ? saved(".env") : arguments[0];
  const std::string geo_path = generated ? saved(".geo") : environment.geometry_path;
  graphics::require_own_file(rl_path, {env_path, geo_path});
  graphics::require_own_file(png_path, {env_path, geo_path, rl_path});
  Settings& settings = environment.settings;
  settings.samples_per_pixel = samples;
  const Hierarchy grids = build_hierarchy(model.view(), settings.grid);
  publish(*shared, settings, model, grids);
  fmt::print("Number of processors:     \t{}\n", shared->team.size());
  fmt::print("Samples per pixel:        \t{}\n", samples);
  fmt::print("Resolution:               \t{} x {}\n", settings.width, settings.height);
  fmt::print("Number of primitive objects: \t{}\n", model.materials.size());
  fmt::print("Number of primitive elements:\t{}\n\n", model.primitives.size());

  edgedsm::run(shared->team.size(), [shared](int worker) { work(*shared, worker); });

  graphics::print_overall_times(shared->team);
  if (per_worker) print_reports(shared->reports);
  save_picture(*shared, rl_path, png_path);
  if (!options.verify()) return 0;
  options.corrupt_if_asked(std::as_writable_bytes(shared->picture));
  return verify(settings, grids.view(model.view()), shared->picture);
}

}  // namespace
}  // namespace raytrace

int main(int argc, char** argv) { return splash::run_main(argc, argv, raytrace::run); }

#include "jobs.hpp"

#include <algorithm>
#include <vector>

#include "shared_array.hpp"

namespace raytrace {
namespace {

Job rectangle(int left, int top, int right, int bottom) {
  return {static_cast<std::uint16_t>(left), static_cast<std::uint16_t>(top),
          static_cast<std::uint16_t>(right), static_cast<std::uint16_t>(bottom)};
}

void cut_into_jobs(const Job& tile, const Settings& settings, std::vector<Job>& jobs) {
  for (int top = tile.top; top < tile.bottom; top += settings.job_height) {
    for (int left = tile.left; left < tile.right; left += settings.job_width) {
      jobs.push_back(rectangle(left, top, std::min<int>(left + settings.job_width, tile.right),
                               std::min<int>(top + settings.job_height, tile.bottom)));
    }
  }
}

}  // namespace

void JobQueue::fill(const Settings& settings, int worker, int workers) {
  const int across = std::min(settings.tiles_across, settings.width);
  const int down = std::min(settings.tiles_down, settings.height);
  std::vector<Job> jobs;
  for (int tile = worker; tile < across * down; tile += workers) {
    const int column = tile % across;
    const int row = tile / across;
    cut_into_jobs(
        rectangle(column * settings.width / across, row * settings.height / down,
                  (column + 1) * settings.width / across, (row + 1) * settings.height / down),
        settings, jobs);
  }
  const std::span<const Job> shared = graphics::shared_copy(jobs, "jobs");
  const edgedsm::Guard guard(lock_);
  waiting_ = shared;
}

std::optional<Job> JobQueue::take() {
  const edgedsm::Guard guard(lock_);
  if (waiting_.empty()) return std::nullopt;
  const Job job = waiting_.front();
  waiting_ = waiting_.subspan(1);
  return job;
}

}  // namespace raytrace

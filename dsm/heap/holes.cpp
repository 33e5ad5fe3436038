#include "heap/holes.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/program_view.hpp"

namespace edgedsm {

void Holes::insert(PageRun hole) {
  if (hole.count == 0) return;
  by_address_.emplace(hole.first, hole.count);
  by_size_.emplace(hole.count, hole.first);
  pages_ += hole.count;
}

void Holes::erase(PageRun hole) {
  by_address_.erase(hole.first);
  by_size_.erase({hole.count, hole.first});
  pages_ -= hole.count;
}

void Holes::add(PageRun run) {
  if (const auto after = by_address_.find(run.end()); after != by_address_.end()) {
    run.count += after->second;
    erase({after->first, after->second});
  }
  if (const auto after = by_address_.lower_bound(run.first); after != by_address_.begin()) {
    const PageRun before{std::prev(after)->first, std::prev(after)->second};
    if (before.end() == run.first) {
      run = {before.first, before.count + run.count};
      erase(before);
    }
  }
  insert(run);
}

std::optional<PageRun> Holes::take(std::uint32_t count, std::size_t alignment, Page origin) {
  const auto best = by_size_.lower_bound({count + alignment - 1, Page{}});
  if (best == by_size_.end()) return std::nullopt;
  const PageRun hole{best->second, static_cast<std::uint32_t>(best->first)};
  const PageRun taken{page_at(index(origin) + round_up(hole.first - origin, alignment)), count};
  erase(hole);
  insert(run_between(hole.first, taken.first));
  insert(run_between(taken.end(), hole.end()));
  return taken;
}

PageRun Holes::take_lowest(std::size_t most) {
  const PageRun hole{by_address_.begin()->first, by_address_.begin()->second};
  const PageRun taken{hole.first,
                      static_cast<std::uint32_t>(std::min<std::size_t>(hole.count, most))};
  erase(hole);
  insert(run_between(taken.end(), hole.end()));
  return taken;
}

}  // namespace edgedsm

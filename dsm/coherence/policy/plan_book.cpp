#include "coherence/policy/plan_book.hpp"

#include <cstring>

#include "base/failure.hpp"

namespace edgedsm::policy {

PlanBook::Site& PlanBook::entry_of(std::uint64_t name) const {
  std::size_t at = name >> 32;
  while (sites_[at %= sites_.size()].name != 0 && sites_[at].name != (name | 1)) ++at;
  return sites_[at];
}

const PlanBook::Site* PlanBook::find(std::uint64_t name) const {
  return entry_of(name).name != 0 ? &entry_of(name) : nullptr;
}

PlanBook::Site& PlanBook::site(std::uint64_t name) {
  if (Site& known = entry_of(name); known.name != 0) return known;
  if (2 * site_count_ >= sites_.size()) {
    for (Site* const old : std::span(by_place_.data(), site_count_)) *old = {};
    site_count_ = end_ = live_ = 0;
  }
  Site& added = entry_of(name);
  by_place_[site_count_++] = &added;
  return added = {.name = name | 1};
}

bool PlanBook::resize(Site& site, std::size_t count) {
  // The gaps that moved lists leave take no more memory than the lists themselves.
  if (count > site.count && (end_ + count > needs_.size() || end_ > 2 * live_ + 4 * site_count_))
    compact();
  if (count > site.count && end_ + count > needs_.size()) {
    for (Site* const old : std::span(by_place_.data(), site_count_)) old->first = old->count = 0;
    end_ = live_ = 0;
    return false;
  }
  if (count > site.count && site.first + site.count != end_) {
    std::ranges::copy(needs_of(site), &needs_[end_]);
    site.first = end_;
  }
  live_ += count - site.count;
  site.count = count;
  end_ = std::max(end_, site.first + count);
  invariant(live_ <= end_ && end_ <= needs_.size(), "the lists of plans lie apart, in their store");
  return true;
}

void PlanBook::compact() {
  const std::span sites(by_place_.data(), site_count_);
  std::ranges::sort(sites, {}, &Site::first);
  end_ = 0;
  for (Site* const site : sites) {
    std::memmove(&needs_[end_], &needs_[site->first], site->count * sizeof(Need));
    site->first = std::exchange(end_, end_ + site->count);
  }
}

}  // namespace edgedsm::policy

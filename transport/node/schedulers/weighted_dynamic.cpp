// Weighted dynamic (WD): the link with the least queued bytes over weight.
#include "node/schedulers/schedulers.hpp"

namespace multiedge {
namespace {

constexpr std::size_t short_frame_bytes = 256;

class WeightedDynamic final : public Scheduler {
 public:
  explicit WeightedDynamic(std::span<const LinkSpeed> links) {
    for (const LinkSpeed& link : links) cost_per_byte_.push_back(1 / link.weight);
  }

  Turn next(const Load& load, Turn last) const override {
    if (load.fills_run) return {last.link, last.frames + 1};
    // The frame itself counts, so that among idle links the fastest wins.
    const auto cost = [&](std::size_t link) {
      return static_cast<double>(load.queued_bytes[link] + load.frame_bytes) * cost_per_byte_[link];
    };
    const Turn best = cheapest(load, last, cost);
    // A short frame is quickest on the link whose path through the kernel is in the cache.
    const bool stays = load.frame_bytes <= short_frame_bytes &&
                       (load.usable & only(last.link)) != 0 && cost(last.link) <= cost(best.link);
    return stays ? Turn{last.link, 1} : best;
  }

 private:
  std::vector<double> cost_per_byte_;
};

}  // namespace

std::unique_ptr<Scheduler> make_weighted_dynamic(std::span<const LinkSpeed> links) {
  return std::make_unique<WeightedDynamic>(links);
}

}  // namespace multiedge

// Weighted static round robin (WSRR): W frames on a link, and then on to the next.
#include <algorithm>
#include <cmath>

#include "node/schedulers/schedulers.hpp"

namespace multiedge {
namespace {

class WeightedRoundRobin final : public Scheduler {
 public:
  /// Takes the smallest whole numbers that are within 3% of the weights' proportions.
  explicit WeightedRoundRobin(std::span<const LinkSpeed> links) {
    if (links.empty()) return;
    constexpr double longest_run_frames = 1e6;
    const double lightest = std::ranges::min_element(links, {}, &LinkSpeed::weight)->weight;
    bool close = false;
    for (int scale = 1; !close; ++scale) {
      close = true;
      frames_.clear();
      for (const LinkSpeed& link : links) {
        const double exact = std::min(scale * link.weight / lightest, longest_run_frames);
        frames_.push_back(static_cast<std::uint32_t>(std::lround(exact)));
        close = close && std::abs(frames_.back() - exact) <= 0.03 * exact;
      }
    }
  }

  Turn next(const Load& load, Turn last) const override {
    if ((load.usable & only(last.link)) != 0 && last.frames < frames_[last.link]) {
      return {last.link, last.frames + 1};
    }
    return {next_in(load.usable, last.link), 1};
  }

 private:
  std::vector<std::uint32_t> frames_;
};

}  // namespace

std::unique_ptr<Scheduler> make_weighted_round_robin(std::span<const LinkSpeed> links) {
  return std::make_unique<WeightedRoundRobin>(links);
}

}  // namespace multiedge

// NewMadeleine's strategy: predict, from times measured at start, when each link would finish.
//
// Giving each frame to the link that would finish it first splits a long message so that all links
// end together, and sends a short one on the link of least latency.
#include <algorithm>

#include "node/schedulers/schedulers.hpp"

namespace multiedge {
namespace {

class Sampled final : public Scheduler {
 public:
  explicit Sampled(std::span<const LinkSpeed> links) {
    for (const LinkSpeed& link : links) {
      std::vector<double>& seconds = seconds_.emplace_back(link.seconds);
      // Noise only ever adds time, and more bytes never take less.
      for (std::size_t i = seconds.size() - 1; i > 0; --i) {
        seconds[i - 1] = std::min(seconds[i - 1], seconds[i] * 0.999);
      }
    }
  }

  Turn next(const Load& load, Turn last) const override {
    return cheapest(load, last, [&](std::size_t link) {
      return predict(seconds_[link], load.queued_bytes[link] + load.frame_bytes);
    });
  }

 private:
  /// Follows the line through the two nearest samples.
  static double predict(const std::vector<double>& seconds, std::size_t bytes) {
    const std::size_t units = std::max<std::size_t>(bytes / LinkSpeed::first_sample_bytes, 1);
    const auto below = std::min<std::size_t>(std::bit_width(units) - 1, seconds.size() - 2);
    const auto below_bytes = static_cast<double>(LinkSpeed::first_sample_bytes << below);
    return seconds[below] +
           (seconds[below + 1] - seconds[below]) * (static_cast<double>(bytes) / below_bytes - 1);
  }

  std::vector<std::vector<double>> seconds_;
};

}  // namespace

std::unique_ptr<Scheduler> make_sampled(std::span<const LinkSpeed> links) {
  // Until the links have been sampled, another scheduler carries the samples.
  const auto is_sampled = [](const LinkSpeed& link) { return link.seconds.size() >= 2; };
  if (!std::ranges::all_of(links, is_sampled)) return make_weighted_dynamic(links);
  return std::make_unique<Sampled>(links);
}

}  // namespace multiedge

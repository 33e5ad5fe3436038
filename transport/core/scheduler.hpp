// Which link takes the next data frame.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

namespace multiedge {

/// Bit i stands for link i.
using LinkMask = std::uint32_t;
constexpr LinkMask only(std::size_t link) { return LinkMask{1} << link; }
constexpr LinkMask first_links(std::size_t count) {
  return static_cast<LinkMask>((std::uint64_t{1} << count) - 1);
}
/// The first of `links`, which must not be empty, that comes after `link` in a round.
constexpr std::size_t next_in(LinkMask links, std::size_t link) {
  const LinkMask later = links & ~first_links(link + 1);
  return static_cast<std::size_t>(std::countr_zero(later != 0 ? later : links));
}

/// All that a scheduler remembers of a connection.
struct Turn {
  std::size_t link = 0;
  std::uint32_t frames = 0;  ///< sent on it in a row
};

struct Load {
  LinkMask usable;                            ///< never empty
  std::span<const std::size_t> queued_bytes;  ///< sent on each link, and not known to have arrived
  std::size_t frame_bytes;
  /// The last link is usable, and the frame would save a system call by joining its open run.
  bool fills_run = false;
};

/// Shared by all connections and threads, so it has no state that changes.
class Scheduler {
 public:
  virtual ~Scheduler() = default;
  /// If the chosen link has no room, the frame waits and the question is asked again later.
  virtual Turn next(const Load& load, Turn last) const = 0;

 protected:
  /// The usable link of the least `cost(link)`. Equals take turns.
  static Turn cheapest(const Load& load, Turn last, const auto& cost) {
    std::size_t best = next_in(load.usable, last.link);
    double least = cost(best);
    const std::size_t first = best;
    for (std::size_t link = next_in(load.usable, first); link != first;
         link = next_in(load.usable, link)) {
      if (const double price = cost(link); price < least) {
        least = price;
        best = link;
      }
    }
    return {best, 1};
  }
};

}  // namespace multiedge

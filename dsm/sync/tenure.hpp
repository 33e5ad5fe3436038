// How long a node keeps a lock's token that another node wants.
#pragma once

#include "edgedsm/fabric.hpp"

namespace edgedsm {

/// A tenure is a series of slices, each as long as a hand-over. Another follows while the node has
/// come back to the lock during the last one, since it then gets more done than a new holder would.
class Tenure {
 public:
  Tenure(Duration arrival, Duration hand_over) : slice_(hand_over), slice_end_(arrival + slice_) {}

  /// `uses` counts the locks since the token came. The tenure is over unless the result is
  /// positive.
  Duration left(Duration now, std::uint32_t uses) {
    if (now >= slice_end_ && ++slices_ < most_slices) {
      const std::uint32_t new_uses = uses - std::exchange(uses_, std::max(uses, 1U));
      // A thread that does nothing between its locks is probably waiting for another node.
      if (uses != 0 && new_uses != 0 && new_uses * least_work < slice_) slice_end_ += slice_;
    }
    return slice_end_ - now;
  }

 private:
  static constexpr int most_slices = 16;
  static constexpr Duration least_work = std::chrono::nanoseconds(300);

  Duration slice_;
  Duration slice_end_;
  int slices_ = 0;
  std::uint32_t uses_ = 1;
};

}  // namespace edgedsm

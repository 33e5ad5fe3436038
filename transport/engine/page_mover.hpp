// Copy mode `map`: delivers whole pages by moving them from the staging area to the target.
#pragma once

#include "link/system.hpp"

namespace multiedge {

class PageMover {
 public:
  static constexpr std::size_t page_bytes = 4096;

  /// Throws if the kernel cannot move pages.
  PageMover();
  /// Offers `memory` as a target. Only private, anonymous memory can be one.
  void add(Bytes memory);
  /// Moves what it can of the front of `staged`, whose pages then read as zeros, and returns how
  /// many bytes that was. For a moment the target reads as zeros too.
  std::size_t move(std::byte* target, ConstBytes staged) const;

 private:
  Descriptor faults_;
};

}  // namespace multiedge

// Copy mode `map`: delivers whole pages by moving them from the staging area to the target.
#pragma once

#include "multiedge/types.hpp"

namespace multiedge {

class PageMover {
 public:
  virtual ~PageMover() = default;
  /// Moves what it can of the front of `staged`, whose pages then read as zeros, and returns how
  /// many bytes that was. For a moment the target reads as zeros too.
  virtual std::size_t move(std::byte* target, ConstBytes staged) const = 0;
};

}  // namespace multiedge

// The chain of work that decides how long the timed part takes.
#pragma once

#include <map>
#include <optional>

#include "multiedge/virtual_time.hpp"
#include "virtual/board.hpp"

namespace multiedge::virtual_time {

struct CriticalPath {
  Time length{};
  Time wire{};
  /// The rest, by its kind and its object.
  std::map<std::pair<Work, std::uintptr_t>, Time> work;
};

/// For after the job. If no timed part was marked, the path is that of the whole job. Gives nothing
/// if the journal has overflowed.
std::optional<CriticalPath> trace_critical_path(const Board& board);

}  // namespace multiedge::virtual_time

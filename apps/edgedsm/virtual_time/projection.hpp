// What a run in virtual time adds to the statistics and to the closing table.
#pragma once

#include <string>

#include "profile/address_names.hpp"
#include "virtual/board.hpp"
#include "virtual_time/reference.hpp"

namespace edgedsm::command {

struct Projection {
  /// An object with the members `virtual_time` and `critical_path`.
  std::string json;
  std::string table_rows;
  /// Null in real time.
  const multiedge::virtual_time::Plan* plan = nullptr;
};

/// For after the job. One that has failed has no critical path.
Projection describe_projection(const multiedge::virtual_time::Board& board,
                               const Reference& reference, const AddressNames& names, bool failed);

}  // namespace edgedsm::command

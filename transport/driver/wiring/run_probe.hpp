// Finds, by sending some, whether a real cluster's packet links carry runs, and how they arrive.
#pragma once

#include "link/link.hpp"
#include "multiedge/config.hpp"
#include "multiedge/job.hpp"

namespace multiedge {

struct RunFindings {
  /// By node. Unless every path carries runs, all are `off`.
  std::vector<Runs> runs;
  /// Why they are. `from` and `to` name the ends of a path that carried none.
  enum class Cause : std::uint8_t { none, kernel, path } cause = Cause::none;
  std::size_t link = 0;
  std::size_t from = 0;
  std::size_t to = 0;
};

/// Collective. `config` has the NICs in the order of the rails, and the size of the raw frames that
/// all paths carry.
RunFindings probe_runs(Job& job, const Config& config);

}  // namespace multiedge

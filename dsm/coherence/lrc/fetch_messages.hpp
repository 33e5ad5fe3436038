// A miss that a handler at the home answers.
#pragma once

#include "net/messenger.hpp"

namespace edgedsm::lrc {

/// Followed by the versions that the home must hold, and the runs of pages, most urgent first.
struct FetchRequest {
  static constexpr Kind kind = Kind::fetch_request;
  /// The asker's number for it.
  std::uint32_t fetch;
};

/// One part of the answer. Followed by the run's bytes, or by none if all of them are zero.
struct FetchAnswer {
  static constexpr Kind kind = Kind::fetch_answer;
  std::uint32_t fetch;
  PageRun run;
};

/// The home lacks some of the diffs yet. Followed by what followed the request.
struct FetchRefusal {
  static constexpr Kind kind = Kind::fetch_refusal;
  std::uint32_t fetch;
};

}  // namespace edgedsm::lrc

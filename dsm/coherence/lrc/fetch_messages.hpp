// A miss that a handler at the home answers.
#pragma once

#include "coherence/lrc/wanted.hpp"
#include "net/messenger.hpp"

namespace edgedsm::lrc {

/// The versions that the home must hold follow it, and then what is `Wanted`, most urgent first.
struct FetchRequest {
  static constexpr Kind kind = Kind::fetch_request;
};

/// One part of the answer. Its bytes follow it, or else all are zero.
struct FetchAnswer {
  static constexpr Kind kind = Kind::fetch_answer;
  Wanted wanted;
};

/// Parts of the answer whose bytes are in the asker's copy already. What was `Wanted` follows it.
struct FetchedInPlace {
  static constexpr Kind kind = Kind::fetched_in_place;
};

/// The home lacks some of the diffs yet, or has no room. What followed the request follows this
/// too.
struct FetchRefusal {
  static constexpr Kind kind = Kind::fetch_refusal;
};

}  // namespace edgedsm::lrc

// A miss that a handler at the home answers.
#pragma once

#include "net/messenger.hpp"

namespace edgedsm::lrc {

/// Pages that one fetch wants in one way.
struct Wanted {
  PageRun run;
  /// The asker, and its number for the fetch.
  NodeId asker;
  std::uint8_t fetch;
  /// The asker wants the master copy, since it will write the pages.
  bool borrows : 1;
  /// The asker has memory for the pages already, so they may be written straight into it.
  bool has_memory : 1;
  /// The copy must not lapse, since the asker will write it or the program has asked for it.
  bool must_last : 1;
  /// The request has many runs, so to protect them would take many system calls.
  bool is_scattered : 1;
  std::uint8_t unused : 4 = 0;

  /// The same for some of the pages.
  Wanted of(PageRun part) const {
    Wanted some = *this;
    some.run = part;
    return some;
  }
};

/// The versions that the home must hold follow it, and then what is `Wanted`, most urgent first.
struct FetchRequest {
  static constexpr Kind kind = Kind::fetch_request;
};

/// One part of the answer. Unless the bytes are in place, they follow it, or else all are zero.
struct FetchAnswer {
  static constexpr Kind kind = Kind::fetch_answer;
  PageRun run;
  std::uint8_t fetch;
  /// The asker now holds the master copy.
  bool is_loan;
  /// The bytes are in the asker's copy already.
  bool is_in_place;
  std::uint8_t unused = 0;
};

/// The home lacks some of the diffs yet, or has no room. What followed the request follows this
/// too.
struct FetchRefusal {
  static constexpr Kind kind = Kind::fetch_refusal;
};

}  // namespace edgedsm::lrc

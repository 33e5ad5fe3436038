// The miss: bringing pages from their home.
#pragma once

#include <span>

#include "protocol/lrc/invalidation.hpp"

namespace edgedsm::lrc {

class Fetcher {
 public:
  /// `before_read` is the protocol's, for pages that a handler serves.
  Fetcher(Node& node, Versions& versions, Invalidation& invalidation, Protocol& protocol);

  /// Fetches those of `pages` that are invalid and have this home, letting go of the mutex
  /// meanwhile. They come back clean, or invalid again if a notice overtook them.
  void fetch(NodeId home, std::span<const Page> pages, std::unique_lock<std::mutex>& lock);

 private:
  class Reads;  // NOLINT(bugprone-tagged-union-member-count)

  /// False if the pages were read while the home still lacked some required diffs.
  bool read(NodeId home, std::span<const PageRun> runs, const Timestamp* required, Timestamp& held);
  void serve(NodeId to, Call* call, multiedge::RemoteAddress source, Bytes destination);

  Node& node_;
  Versions& versions_;
  Invalidation& invalidation_;
  Protocol& protocol_;
  bool remote_fetch_;
  Counter& fetches_;
  Counter& pages_fetched_;
  Counter& fetch_retries_;
};

}  // namespace edgedsm::lrc

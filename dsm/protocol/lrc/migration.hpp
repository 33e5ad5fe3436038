// Moving a page's home to the one node that keeps writing it.
#pragma once

#include <functional>

#include "protocol/lrc/page_state.hpp"

namespace edgedsm::lrc {

/// After a barrier, a node that wrote a page and has had no notice for it holds all that the home
/// holds. At most one node can be in that position, so it can become the home with no data moved.
class Migration {
 public:
  explicit Migration(Node& node);

  /// With the mutex: this node has sent a diff of the page.
  void wrote(Page page);
  /// Whether this node may have a page to take over. Asked before the barrier's acquire.
  bool has_candidates();
  /// Collective, after the acquire of a barrier of the whole job, if any node had candidates.
  void migrate(Rendezvous& nodes);
  void begin_epoch();
  /// With the mutex: how many times homes may have moved. No page is in use while nodes differ.
  std::uint32_t generation() const { return generation_; }

  /// Called with the mutex for each page that this node has been the home of.
  std::function<void(Page)> on_home_lost;

 private:
  static constexpr std::size_t runs_in_a_message = 4096;

  std::size_t take_over(std::span<PageRun> runs, std::size_t& next_candidate);
  void record(NodeId home, ConstBytes runs);

  Node& node_;
  bool enabled_;
  Counter& pages_migrated_;
  std::uint8_t epoch_ = 1;
  std::uint32_t generation_ = 0;
  LazyArray<Page> candidates_;
  std::size_t candidate_count_ = 0;
};

}  // namespace edgedsm::lrc

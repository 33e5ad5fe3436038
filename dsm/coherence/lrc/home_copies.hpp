// The home's side of a page that leaves: keeping track of what the copy holds.
//
// A home may spare a page its notice because it equals its twin. That is sound only if every copy
// that a peer has equals the twin too. A copy that is taken from a writable page need not: it can
// catch a word between a change and its undoing. So a copy is taken in one of three ways:
// - from a write-protected page, while no twin can be made;
// - from the twin itself;
// - from a page that has no twin, and so gets a notice whatever it holds in the end.
#pragma once

#include "coherence/lrc/tables.hpp"

namespace edgedsm::lrc {

class HomeCopies {
 public:
  explicit HomeCopies(Tables& tables) : tables_(tables) {}

  // These need the page's lock and the tables' mutex.
  /// Whether a twin that is made of this home page now would tell the truth.
  bool may_twin(Page page) const;
  /// A notice says that a diff will land on the page, or has.
  void expect_diff(Page page) {
    if (tables_.tuning.direct_diffs) distrust_twin(page);
  }
  /// Comes before a copy for a peer. The caller must then `settle` the page.
  void track(Page page);

  /// Calls `send` with the bytes of a tracked page, whose lock the caller holds.
  void copy_for_peer(Page page, const auto& send) {
    if (holds_still(page)) return send(tables_.memory.data({page, 1}));
    if (pages_.twin(page) != nullptr) return send(Bytes(pages_.twin(page), pages_.page_bytes()));
    std::byte* const snapshot = tables_.diffs.take_buffer();
    tables_.memory.copy_out(page, snapshot);
    send(Bytes(snapshot, pages_.page_bytes()));
    tables_.diffs.drop_twin(snapshot);
  }
  /// Whether nobody can write a tracked page while the caller holds its lock.
  bool holds_still(Page page) const;

  /// Whether the transport may still read the page, which must then stay as it is: a frame whose
  /// bytes change fails its checksum. It needs the page's lock.
  bool is_being_sent(Page page) const;
  /// Stores a peer's diff in a page whose lock the caller holds.
  void land(Page page, ConstBytes diff);

  /// These two take the locks. They come around the transport's copy, which it makes without them.
  void begin_remote_read(PageRun run);
  void end_remote_read(PageRun run);

 private:
  /// The page may hold bytes that its twin has never had.
  void distrust_twin(Page page);

  Tables& tables_;
  PageStates& pages_ = tables_.pages;
};

}  // namespace edgedsm::lrc

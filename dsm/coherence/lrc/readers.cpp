#include "coherence/lrc/readers.hpp"

namespace edgedsm::lrc {

Readers::Readers(Messenger& messenger, PageStates& pages)
    : messenger_(messenger),
      updates_sent_(messenger.probe().counter("updates_sent")),
      update_bytes_(messenger.probe().counter("update_bytes")),
      marks_(pages.count()),
      readers_(pages.count()),
      is_raced_(pages.count()) {
  messenger.on<Watch>([this, &pages](NodeId reader, const Watch& watch, ConstBytes) {
    const PageLock lock(pages);
    const bool any = readers_[watch.page].set(index(reader), watch.wanted != 0).any();
    marks_[watch.page] = (marks_[watch.page] & ~has_readers) | (any ? has_readers : 0);
  });
}

void Readers::push(const Update& update, ConstBytes diff) {
  const NodeSet& readers = readers_[update.page];
  for (std::size_t reader = 0; reader < messenger_.nodes(); ++reader) {
    if (!readers[reader] || node_id(reader) == update.home) continue;
    messenger_.send(node_id(reader), update, diff, Flags::more);
    updates_sent_.add();
    update_bytes_.add(diff.size());
  }
}

}  // namespace edgedsm::lrc

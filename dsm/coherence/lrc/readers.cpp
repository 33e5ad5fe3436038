#include "coherence/lrc/readers.hpp"

namespace edgedsm::lrc {

Readers::Readers(Messenger& messenger, PageStates& pages, Mutex& mutex)
    : messenger_(messenger),
      pages_(pages),
      updates_sent_(messenger.probe().counter("updates_sent")),
      update_bytes_(messenger.probe().counter("update_bytes")) {
  messenger.on<Watch>([this, &mutex](NodeId reader, const Watch& watch, ConstBytes) {
    const std::scoped_lock lock(mutex);
    readers_[watch.page][index(reader)] = watch.wanted != 0;
  });
}

void Readers::push(const NodeSet& readers, const Update& update, ConstBytes diff) {
  for (std::size_t reader = 0; reader < messenger_.nodes(); ++reader) {
    if (!readers[reader] || node_id(reader) == update.home) continue;
    messenger_.send(node_id(reader), update, diff, Flags::more);
    updates_sent_.add();
    update_bytes_.add(diff.size());
  }
}

}  // namespace edgedsm::lrc

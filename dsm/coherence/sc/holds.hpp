// Progress under `sc`: a page that has just come stays long enough to be used.
#pragma once

#include <functional>

#include "coherence/sc/messages.hpp"

namespace edgedsm::sc {

/// A page is held while it is pinned, and for a set time after. A recall of a held page is put off,
/// and obeyed when the alarm rings. Every call needs the mutex.
class Holds {
 public:
  /// `obey` is called with the mutex.
  Holds(const ProtocolParts& parts, Messenger& messenger, Mutex& mutex,
        std::function<void(const Message&)> obey);

  void pin(Page page) { ++pages_[page].pins; }
  void unpin(Page page);
  bool held(Page page) const;
  /// Obeys it now, or once the page is no longer held.
  void recall(const Message& message);

 private:
  struct Hold {
    Duration until;
    std::uint32_t pins;
  };

  /// Obeys those that are due, and sets the alarm for the others.
  void obey_due();

  Messenger& messenger_;
  std::function<void(const Message&)> obey_;
  std::int64_t hold_us_ = 50;
  Counter& recalls_delayed_;
  PageTable<Hold> pages_;
  /// At most one for each page.
  LazyArray<Message> delayed_;
  std::size_t delayed_count_ = 0;
};

}  // namespace edgedsm::sc

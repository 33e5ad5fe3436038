// At a manager: for each barrier or condition, the callers that wait on it, oldest first.
#pragma once

#include <optional>

#include "base/address_table.hpp"
#include "net/messenger.hpp"

namespace edgedsm {

/// Not thread-safe.
class WaitQueues {
 public:
  explicit WaitQueues(const Messenger& messenger)
      : WaitQueues(messenger, messenger.tuning().objects) {}
  WaitQueues(const Messenger& messenger, std::size_t queues)
      : queues_(messenger.waiter(), queues), links_(messenger.tuning().waiting_threads) {}

  /// Returns the queue's new length.
  std::size_t push(std::uintptr_t address, Caller caller) {
    if (spare_ == 0 && used_ + 1 == links_.size()) fail("too many threads are waiting at once");
    const std::uint32_t at = spare_ != 0 ? std::exchange(spare_, links_[spare_].next) : ++used_;
    links_[at] = {caller, 0};
    Queue& queue = queues_[address];
    (queue.length == 0 ? queue.first : links_[queue.last].next) = at;
    queue.last = at;
    return ++queue.length;
  }

  std::optional<Caller> pop(std::uintptr_t address) {
    Queue& queue = queues_[address];
    if (queue.length == 0) return std::nullopt;
    --queue.length;
    const std::uint32_t at = std::exchange(queue.first, links_[queue.first].next);
    links_[at].next = std::exchange(spare_, at);
    return links_[at].caller;
  }

  void for_each(std::uintptr_t address, const auto& visit) {
    const Queue& queue = queues_[address];
    for (std::uint32_t at = queue.first, left = queue.length; left != 0; --left)
      visit(links_[std::exchange(at, links_[at].next)].caller);
  }

  /// False if the caller is not in that queue.
  bool remove(std::uintptr_t address, Caller caller) {
    Queue& queue = queues_[address];
    std::uint32_t before = 0;
    std::uint32_t at = queue.first;
    for (std::uint32_t left = queue.length; left != 0; --left) {
      if (links_[at].caller.node == caller.node && links_[at].caller.call == caller.call) {
        (before == 0 ? queue.first : links_[before].next) = links_[at].next;
        if (queue.last == at) queue.last = before;
        --queue.length;
        links_[at].next = std::exchange(spare_, at);
        return true;
      }
      before = std::exchange(at, links_[at].next);
    }
    return false;
  }

 private:
  struct Queue {
    std::uint32_t first;
    std::uint32_t last;
    std::uint32_t length;
  };
  struct Link {
    Caller caller;
    std::uint32_t next;
  };

  AddressTable<Queue> queues_;
  /// Link zero stands for none.
  LazyArray<Link> links_;
  std::uint32_t used_ = 0;
  std::uint32_t spare_ = 0;
};

}  // namespace edgedsm

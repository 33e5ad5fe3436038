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
    Queue* const queue = queues_.find(address);
    if (queue == nullptr) return std::nullopt;
    const std::uint32_t at = std::exchange(queue->first, links_[queue->first].next);
    if (--queue->length == 0) queues_.erase(address);
    links_[at].next = std::exchange(spare_, at);
    return links_[at].caller;
  }

  void for_each(std::uintptr_t address, const auto& visit) {
    const Queue queue = copy_of(address);
    for (std::uint32_t at = queue.first, left = queue.length; left != 0; --left)
      visit(links_[std::exchange(at, links_[at].next)].caller);
  }

  /// False if the caller is not in that queue.
  bool remove(std::uintptr_t address, Caller caller) {
    if (queues_.find(address) == nullptr) return false;
    Queue& queue = queues_[address];
    std::uint32_t before = 0;
    std::uint32_t at = queue.first;
    for (std::uint32_t left = queue.length; left != 0; --left) {
      if (links_[at].caller.node == caller.node && links_[at].caller.call == caller.call) {
        (before == 0 ? queue.first : links_[before].next) = links_[at].next;
        if (queue.last == at) queue.last = before;
        if (--queue.length == 0) queues_.erase(address);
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

  Queue copy_of(std::uintptr_t address) const {
    const Queue* const queue = queues_.find(address);
    return queue != nullptr ? *queue : Queue{};
  }

  /// None of them is empty.
  AddressTable<Queue> queues_;
  /// Link zero stands for none.
  LazyArray<Link> links_;
  std::uint32_t used_ = 0;
  std::uint32_t spare_ = 0;
};

}  // namespace edgedsm

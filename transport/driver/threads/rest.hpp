// Threads that sleep until their own condition holds, and that nothing else wakes.
#pragma once

#include <atomic>
#include <mutex>

#include "driver/threads/sleep.hpp"
#include "multiedge/types.hpp"

namespace multiedge {

/// Whoever may have changed a condition tests it in its sleeper's place.
class Rest {
 public:
  void until(Predicate done) {
    Sleeper sleeper{done};
    {
      const std::lock_guard lock(mutex_);
      sleeper.next = first_.exchange(&sleeper);
    }
    for (std::uint32_t seen = sleeper.calls.get(); !done(); seen = sleeper.calls.get())
      sleeper.calls.sleep(seen);
    const std::lock_guard lock(mutex_);
    std::atomic<Sleeper*>* link = &first_;
    while (*link != &sleeper) link = &link->load()->next;
    *link = sleeper.next.load();
  }

  void wake_those_done() {
    // Pairs with the exchange above: either this sees the sleeper, or that sees its condition.
    if (first_ == nullptr) return;
    const std::lock_guard lock(mutex_);
    for (Sleeper* sleeper = first_; sleeper != nullptr; sleeper = sleeper->next) {
      if (sleeper->done()) sleeper->calls.advance();
    }
  }

 private:
  struct Sleeper {
    Predicate done;
    Epoch calls{};
    std::atomic<Sleeper*> next{nullptr};
  };

  std::mutex mutex_;
  std::atomic<Sleeper*> first_{nullptr};
};

}  // namespace multiedge

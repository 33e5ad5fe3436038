// Shrinks a node's tables of locks once many of the locks are gone.
#pragma once

#include "sync/locks.hpp"

namespace edgedsm {

/// Nobody tells a node which of its locks are gone, only about how many. When that is half of its
/// records, a *sweep* gives up every token that lies free here, and erases the records.
///
/// That is safe for a lock that is still in use. The node first releases and sends its stamp to all
/// nodes, so the next holder needs nothing that the old token would have carried.
class LockSweeper {
 public:
  LockSweeper(Messenger& messenger, Locks& locks);

  /// Asks for a call of `sweep`. It runs in a callback, and must not wait.
  std::function<void()> on_due = [] {};

  /// Tells every node that the program has destroyed so many locks.
  void note_destroyed(std::size_t locks);
  /// These addresses have been freed, with any locks in them. It is safe in a callback.
  void note_freed(std::uintptr_t first, std::size_t bytes) { count_gone(count_in(first, bytes)); }
  /// Whether most of a large table's locks are at those addresses.
  bool would_shrink_without(std::uintptr_t first, std::size_t bytes) {
    return 2 * count_in(first, bytes) > locks_.records_.size();
  }
  /// One thread of a node calls it. Waits.
  void sweep();

 private:
  struct Destroyed;
  struct Farewell;
  struct Withdrawal;

  /// An estimate from a sample of the records. It is zero for a table too small to sweep.
  std::size_t count_in(std::uintptr_t first, std::size_t bytes);
  void count_gone(std::size_t locks);
  /// Of the records in those places, it erases the idle ones. If `retires`, it also marks those
  /// whose tokens are free, and adds them to `retiring_`.
  void sift(std::size_t first, std::size_t end, bool retires);
  void say_farewell();
  void withdraw_tokens();

  Messenger& messenger_;
  Locks& locks_;
  Counter& retired_ = messenger_.probe().counter("locks_retired");
  std::atomic<std::size_t> gone_{0};
  std::atomic<std::size_t> samples_{0};
  std::vector<std::uintptr_t> retiring_;
};

}  // namespace edgedsm

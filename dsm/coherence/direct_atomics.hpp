// Atomics that are the processor's own instruction, on the program's view of their page.
//
// One node at a time runs a page's atomics: its home, or a node that the home has delegated them
// to. That node opens the page's *gate*. Its threads then pass the gate with no mutex, and their
// atomics are ordinary loads and stores to the protocol. The page's atomics move to another node
// only when the gate is closed and no thread is inside.
#pragma once

#include "base/atomic_operation.hpp"
#include "net/messenger.hpp"

namespace edgedsm {

class DirectAtomics {
 public:
  DirectAtomics(Messenger& messenger, std::size_t pages) : messenger_(messenger), gates_(pages) {}

  /// Calls `load` if the gate is open, and returns whether its value counts. A load need not enter,
  /// since it is good if the gate has not been closed meanwhile.
  bool try_load(Page page, const auto& load) const {
    const std::uint64_t before = gates_[page].load(std::memory_order_acquire);
    if ((before & (open | barred)) != open) return false;
    load();
    const bool was_closed = ((gates_[page] ^ before) & (closings | barred)) != 0;
    return !was_closed;
  }
  /// Returns whether the thread is inside. One that has obtained its word's right may pass a bar.
  bool enter(Page page, bool has_right = false) {
    const auto admits = [=](std::uint64_t gate) {
      return (gate & (has_right ? open : open | barred)) == open;
    };
    if (!admits(gates_[page].load(std::memory_order_relaxed))) return false;
    if (admits(gates_[page].fetch_add(one_thread))) return true;
    gates_[page] -= one_thread;
    return false;
  }
  /// For a thread that is inside: runs `instruction`, which may fault, and leaves.
  std::uint64_t run(Page page, const AtomicOperation& operation, Ordering order,
                    const auto& instruction) {
    if (releases(order)) owe_release();
    const std::uint64_t old = instruction();
    gates_[page] += (operation.result(old) != old ? one_store : 0) - one_thread;
    return old;
  }

  /// Opens the gate, with the caller inside.
  void open_and_enter(Page page, bool as_delegate) {
    gates_[page] += one_thread;
    gates_[page] |= open | (as_delegate ? delegated : 0);
  }
  /// Returns whether no thread is inside.
  bool close(Page page) {
    std::uint64_t gate = gates_[page];
    while ((gate & open) != 0 &&
           !gates_[page].compare_exchange_weak(
               gate, (gate & ~(open | closings)) | ((gate + one_closing) & closings))) {
    }
    return (gate & threads) == 0;
  }
  /// Closes a delegate's gate. Returns false if threads are inside, or the node has yet to open it.
  bool end_delegation(Page page) {
    return (gates_[page] & delegated) != 0 && close(page) && (gates_[page] &= ~delegated, true);
  }
  /// For a page whose home changes. If the page has been freed, the thread whose atomic allowed
  /// that may have yet to leave the gate.
  void reset(Page page, bool is_freed) {
    if ((gates_[page] & (open | delegated)) == 0) return;
    const bool is_empty = close(page);
    invariant(is_empty || is_freed, "no atomic is under way in a page whose home changes");
    gates_[page] &= ~delegated;
  }
  /// From now on the page's atomics need rights. Returns whether no thread is inside.
  bool bar(Page page) { return (gates_[page].fetch_or(barred) & threads) == 0; }
  /// How many atomics have changed a word of the page here. The count wraps.
  std::uint32_t stores(Page page) const { return gates_[page] / one_store; }

  /// A release that an atomic or a fence asks for is only owed. It is made when an atomic's result
  /// next leaves this node, since no other node can see it before that.
  void owe_release() { raise_to(owed_release_, messenger_.next_release()); }
  std::uint64_t owed_release() const { return owed_release_; }

  /// Another node's atomic is about to become visible here, and its stamp has been read.
  void note_peers_atomic() { ++peers_atomics_; }
  /// Whether an atomic with acquire order must be followed by `catch_up`.
  bool is_behind() const { return acquired_ < peers_atomics_; }
  /// May wait.
  void catch_up() {
    const std::uint64_t seen = peers_atomics_;
    if (acquired_ >= seen) return;
    messenger_.protocol().acquire();
    raise_to(acquired_, seen);
  }

 private:
  // The fields of a gate.
  static constexpr std::uint64_t open = 1;
  static constexpr std::uint64_t barred = 2;
  static constexpr std::uint64_t delegated = 4;
  static constexpr std::uint64_t one_thread = 8;
  static constexpr std::uint64_t one_closing = std::uint64_t{1} << 18;
  static constexpr std::uint64_t one_store = std::uint64_t{1} << 40;
  static constexpr std::uint64_t threads = one_closing - one_thread;
  static constexpr std::uint64_t closings = one_store - one_closing;

  Messenger& messenger_;
  PageTable<std::atomic<std::uint64_t>> gates_;
  /// The number of the release that is owed, unless it has been made.
  std::atomic<std::uint64_t> owed_release_{0};
  /// How many of peers' atomics have become visible, and how many of them an acquire has followed.
  std::atomic<std::uint64_t> peers_atomics_{0};
  std::atomic<std::uint64_t> acquired_{0};
};

}  // namespace edgedsm

// Keeps flags coherent for programs that synchronise by plain loads and stores.
//
// Release consistency moves data at locks and barriers only, so a loop on a `volatile` flag would
// never end. A node therefore needs a *right* before it reads or writes such a word. No node may
// read a word that another may write. A node that loses a right to write releases, and one that
// gains a right acquires, so whoever sees a flag also sees what was written before it. Rights carry
// no data: the protocol moves that, as it does for a lock.
//
// Code that our assembler has seen asks for rights itself, word by word. For other code a page is
// *guarded*: its protection then lets a node use it only while it has the right to all its words.
#pragma once

#include <array>
#include <bitset>

#include "coherence/direct_atomics.hpp"
#include "sync/wait_queues.hpp"

namespace edgedsm {

class Rights {
 public:
  /// A page is divided into so many words, whatever its size.
  static constexpr std::size_t words_in_page = 512;
  using Words = std::bitset<words_in_page>;
  enum Use : std::uint8_t { reading = 1, writing = 2, both = 3 };

  /// One node's rights to one page. It starts with none.
  struct Held {
    using Mask = std::array<std::atomic<std::uint64_t>, words_in_page / 64>;

    bool allows(std::size_t word, Use use) const {
      const auto has = [word](const Mask& mask) { return (mask[word / 64] >> word % 64 & 1) != 0; };
      return ((use & reading) == 0 || has(readable)) && ((use & writing) == 0 || has(writable));
    }

    // The checks around an access read these without the mutex.
    /// The page's place in the program's view, where it may be cut short.
    std::atomic<std::uintptr_t> address;
    std::atomic<std::size_t> bytes;
    Mask readable;
    Mask writable;
    /// The uses for which it is known to have the right to every word.
    std::atomic<std::uint8_t> whole;
    /// The page is guarded on every node, so the processor's own atomics will do.
    std::atomic<bool> settled;

    /// The words that it has asked for. It keeps those until another node asks for the same ones.
    Words asked_to_read;
    Words asked_to_write;
    Duration tenure_end;
  };

  /// `protocol` may be null.
  Rights(Messenger& messenger, ProgramView& view, const NodeMemory& memory,
         AtomicProtocol* protocol);

  /// Returns once this node has had the right. Another node may take it at any time, so call this
  /// both before and after the access.
  void require(ProgramView::Place place, Use use) {
    if (!has(place.page, place.offset >> word_shift_, use))
      obtain(place.page, Words().set(place.offset >> word_shift_), use);
  }
  /// The same for one of a few words that lie in no page.
  void require_token(std::size_t number, Use use) {
    if (!has_token(number, use)) obtain(page_of_tokens, Words().set(number), use);
  }
  bool has_token(std::size_t number, Use use) const { return has(page_of_tokens, number, use); }
  Held& held(Page page) { return held_[index(page)]; }
  /// Words are of `1 << word_shift()` bytes.
  unsigned word_shift() const { return word_shift_; }

  /// Guards the page on every node, until it is freed.
  void guard(Page page);
  /// For pages that no node has used yet. Every node calls it.
  void guard_here(PageRun run);
  /// For a fault on a guarded page whose rights this node lacks.
  void fault(Page page, Access wanted);
  /// For freed pages. Every node calls it.
  void forget(PageRun run);

  /// Obtains the right for an atomic, if any node has asked for one in its page. The node then
  /// keeps all its rights there until `end_atomic`: an atomic that stores what it has computed from
  /// a load must not have loaded a value whose write it has yet to acquire.
  ///
  /// Returns false if the page is guarded. The processor's own instruction will then do, and
  /// `end_atomic` is not called.
  bool begin_atomic(ProgramView::Place place, Use use);
  void end_atomic(Page page) { --guards_[page].atomics; }

  /// Called after this node has lost a right, and before it releases. It must make the threads
  /// forget that they had it, and make their stores visible to the caller.
  std::function<void()> after_loss = [] {};

 private:
  static constexpr Page page_of_tokens{UINT32_MAX};
  using Nodes = std::bitset<max_nodes>;

  /// Which nodes have any right to a page. Its manager lends this to one asker at a time.
  struct Holders {
    Nodes readers;
    Nodes writers;
    /// Every node knows that the page has flags.
    bool announced;
    bool guarded;
  };
  struct Managed {
    Holders holders;
    bool lent;
  };
  struct Guard {
    std::atomic<std::uint16_t> atomics;
    std::atomic<bool> on;
    /// A recall is waiting for those atomics to end, so no more may begin.
    std::atomic<bool> recalled;
    /// Some node has asked for a right to the page. Every node is told of the first that does.
    std::atomic<bool> has_flags;
  };
  struct Attempt;
  struct Request;
  struct Turn;
  struct Recall;
  struct Answer;
  struct Done;

  bool has(Page page, std::size_t word, Use use) const {
    const Held* const held = held_.find(index(page));
    return held != nullptr && held->allows(word, use);
  }
  /// With `fault_for`, the page is also fetched before the next asker gets its turn.
  void obtain(Page page, const Words& words, Use use, bool guards = false,
              Access fault_for = Access::none);
  void recall_from_holders(Attempt& attempt, Recall recall);
  void answer(NodeId asker, const Recall& recall);
  void note_answer(NodeId from, const Answer& answer);
  void give_turn(Caller caller, const Holders& holders);
  void end_turn(const Done& done);
  /// These three need the mutex.
  Duration time_to_give_way(const Recall& recall, const Held& own);
  void set_rights(Page page, const Words& readable, const Words& writable);
  void set_ceiling(Page page);

  Messenger& messenger_;
  ProgramView& view_;
  DirectAtomics* direct_;
  Mutex mutex_;
  unsigned word_shift_;
  Counter& obtained_;
  Counter& pages_guarded_;
  AddressTable<Held> held_;
  AddressTable<Managed> managed_;
  WaitQueues askers_;
  PageTable<Guard> guards_;
  std::atomic<bool> any_guard_{false};
};

}  // namespace edgedsm

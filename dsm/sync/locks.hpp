// Locks: a token for each that stays on a node until another asks, and a queue of local threads.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/address_table.hpp"
#include "sync/lock_forecast.hpp"
#include "sync/tenure.hpp"
#include "sync/token_queue.hpp"

namespace edgedsm {

/// The release is lazy: it happens when the token leaves the node, not at each unlock, and only if
/// the node has made none since the last unlock. Threads of
/// a node are served in order, and a node that has been asked for the token serves only those that
/// were waiting by then.
///
/// Two nodes that each want a lock again at once would pass it to and fro for every use. So a node
/// that has asked for a token straight after passing it on gets a *tenure* when it comes back: for
/// a short time (`Tenure`), the node does not hear that the token is wanted.
///
/// Nodes that sweep over the same locks would take each other's early tokens, and then fetch them
/// one by one. So a token that a long sweep has asked for is *reserved*: it stays until it has been
/// used, and then leaves with its neighbours, after one release.
class Locks {
 public:
  /// No object's address has this bit, so the locks that have it are the atomics' own.
  static constexpr std::uintptr_t of_atomics = std::uintptr_t{1} << 63;
  /// One object can have several locks. These bits of their addresses tell them apart.
  static constexpr int variant_shift = 48;
  static std::uintptr_t object_of(std::uintptr_t lock) {
    return lock & ((std::uintptr_t{1} << variant_shift) - 1);
  }
  static Activity activity_of(std::uintptr_t lock) {
    return (lock & of_atomics) != 0 ? Activity::atomics : Activity::lock;
  }

  explicit Locks(Messenger& messenger);

  void lock(std::uintptr_t address);
  /// Fails only if some thread, the caller included, holds the lock during the call. It may wait
  /// for the network, but never for a holder.
  bool try_lock(std::uintptr_t address);
  /// The same, but it waits for holders until `time` has passed.
  bool try_lock_for(std::uintptr_t address, Duration time);
  void unlock(std::uintptr_t address);
  /// These two do the usual case, in which no other thread or node is involved, and otherwise
  /// return false and change nothing. They take no mutex and send nothing, so they may run on any
  /// stack.
  bool lock_at_once(std::uintptr_t address);
  bool unlock_at_once(std::uintptr_t address);
  bool held_by_caller(std::uintptr_t address);
  /// Fails unless the calling thread holds it. `action` names what needs that.
  void check_held(std::uintptr_t address, std::string_view action);

  /// How many locks this node has a record of.
  std::size_t count() const { return records_.size(); }
  /// Visits each lock that is held on this node, with its worker, or -1 for another thread.
  void for_each_held(const std::function<void(std::uintptr_t, int)>& visit) const;

 private:
  friend class LockSweeper;

  /// A thread's place in the line for a lock. It lies on that thread's stack.
  struct Place {
    std::uint64_t ticket = 0;
    Place* next = nullptr;
    /// The thread has the lock, and has left the line.
    std::atomic<bool> served{false};
  };
  struct Record {
    /// `has_token`, `held`, `queued` and the tag. Without `queued`, lock and unlock are one swap
    /// each.
    std::atomic<std::uint64_t> bits;
    std::atomic<const Thread*> holder;
    std::atomic<int> holding_worker;
    /// The release that includes what was written under it here.
    std::atomic<std::uint64_t> needed_release;
    /// How often it has been locked since the token came.
    std::atomic<std::uint32_t> uses;
    // The rest needs the mutex.
    Place* first;
    Place* last;
    std::uint64_t tickets;
    /// If the token is wanted, it leaves when no ticket below this one is in line.
    std::uint64_t quota;
    /// Of the last wait for it, in the forecast's log.
    std::uint64_t position;
    NodeId wanted_by;
    bool wanted;
    bool requested;
    /// The token is being given up, and nobody may take it meanwhile.
    bool retiring;
    /// Nor may anybody while the release runs that comes before a hand-over.
    bool leaving;
    bool is_reserved;
    /// The node missed the token the last time that it left.
    bool missed;
    /// How many tenures in a row have gone unused, and how many the lock must do without for that.
    std::uint8_t idle_tenures;
    std::uint8_t tenures_to_skip;
    /// It needed a release the last time that it left.
    std::atomic<bool> cost_a_release;
    /// When the token last came or left.
    Duration moved_at;
    /// The token has just come, so its next holder must acquire.
    std::atomic<bool> fresh;
  };
  static constexpr std::uint64_t has_token = 1;
  static constexpr std::uint64_t held = 2;
  static constexpr std::uint64_t queued = 4;
  /// A record may be erased and used again unless it has the token, a request or a line. So a swap
  /// that is made with no mutex must also match this.
  static std::uint64_t tag_of(std::uintptr_t address) { return std::rotl(address, 8) & ~7ULL; }

  /// A request that waits for the end of a tenure or of a reservation.
  struct Deferred {
    std::uintptr_t address;
    NodeId by;
    Tenure tenure;
    Duration asked_at;
    std::uint32_t uses_when_asked;
  };

  void on_granted(std::uintptr_t address);
  void on_wanted(std::uintptr_t address, NodeId by);
  void let_go(std::uintptr_t address, NodeId by);
  /// If it does, this sets the alarm for the next look. It needs the mutex.
  bool goes_on(Deferred& request, const Record& record, bool ends_tenures);
  Duration reserved_until(const Deferred& request, const Record& record) const;
  /// Whether a release has followed its last unlock.
  bool is_released(const Record& record) const {
    return messenger_.has_released(record.needed_release.load(std::memory_order_relaxed));
  }
  void end_tenures(bool all);
  static void judge_tenure(const Deferred& request, Record& record);
  void note_hand_over(Duration first_use);
  void check_held(const Record& record, std::uintptr_t address, std::string_view action) const;
  /// False if the lock is still held, because another thread or node has asked for it.
  bool free_if_undisturbed(Record& record, std::uintptr_t address);
  void glance();
  void become_holder(Record& record);
  Record& wait_in_line(std::uintptr_t address);
  /// Null if it has given up.
  Record* wait_in_line_for(std::uintptr_t address, Duration time);
  void join_line(Record& record, Place& place) const;
  static void leave_line(Record& record, const Place& place);
  bool held_here(std::uintptr_t address);
  bool held_anywhere(std::uintptr_t address);
  void acquire_if_fresh(Record& record, std::uintptr_t address);
  void release_while_waiting();
  /// Returns whether the thread is in a long sweep, and must wait for this lock's token.
  bool ask_ahead(Record& record, std::uintptr_t address, bool was_foreseen);
  template <class Change>
  bool change_record(std::uintptr_t address, Change change);
  template <class Change>
  void update(std::uintptr_t address, Change change);
  void end_retiring(std::uintptr_t address, bool has_lost_token);
  void pass_token(Record& record, std::uintptr_t address, std::unique_lock<Mutex>& guard);

  Messenger& messenger_;
  Waiter& waiter_;
  const Tuning& tuning_;
  Counter& transfers_;
  Counter& waits_;
  Counter& tenures_;
  Counter& releases_spared_;
  Counter& early_acquires_;
  std::atomic<std::uint64_t> early_stamps_{0};
  Mutex mutex_;
  std::vector<Deferred> deferred_;
  /// What it has lately cost to pass a token that was missed.
  Duration hand_over_ = tuning_.lock_tenure;
  /// When a thread last came to a reserved lock, and how many wait for the token of one.
  Duration swept_at_{};
  int stalled_sweeps_ = 0;
  LockForecast forecast_{tuning_};
  AddressTable<Record> records_;
  std::unique_ptr<TokenQueue> queue_;
};

}  // namespace edgedsm

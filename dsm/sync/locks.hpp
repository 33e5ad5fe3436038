// Locks: a token for each that stays on a node until another asks, and a queue of local threads.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "sync/address_table.hpp"
#include "sync/token_queue.hpp"

namespace edgedsm {

/// The release is lazy: it happens when the token leaves the node, not at each unlock. Threads of
/// a node are served in order, and a node that has been asked for the token serves only those that
/// were waiting by then.
class Locks {
 public:
  Locks(Messenger& messenger, Counters& counters, bool in_engine, std::size_t ahead_limit);

  void lock(std::uintptr_t address);
  void unlock(std::uintptr_t address);
  /// Fails unless the calling thread holds it. `action` names what needs that.
  void check_held(std::uintptr_t address, std::string_view action);

  /// Visits each lock that is held on this node, with its worker, or -1 for another thread.
  void for_each_held(const std::function<void(std::uintptr_t, int)>& visit) const;

 private:
  struct Record {
    /// `has_token`, `held` and `queued`. Without `queued`, lock and unlock are one swap each.
    std::atomic<std::uint32_t> bits;
    /// Tickets below this one have had the lock, or have it.
    std::atomic<std::uint32_t> served;
    std::atomic<const void*> holder;
    std::atomic<int> holding_worker;
    // The rest needs the mutex.
    std::uint32_t tickets;
    /// If the token is wanted, it leaves when this many tickets have been served.
    std::uint32_t quota;
    NodeId wanted_by;
    bool wanted;
    bool requested;
    /// The token has just come, so its next holder must acquire.
    std::atomic<bool> fresh;
  };
  static constexpr std::uint32_t has_token = 1;
  static constexpr std::uint32_t held = 2;
  static constexpr std::uint32_t queued = 4;

  void check_held(const Record& record, std::uintptr_t address, std::string_view action) const;
  void wait_in_line(Record& record, std::uintptr_t address);
  void ask_ahead(std::uintptr_t address);
  template <class Change>
  bool change_record(Record& record, std::uintptr_t address, Change change);
  template <class Change>
  void update(Record& record, std::uintptr_t address, Change change);
  void pass_token(Record& record, std::uintptr_t address);

  Messenger& messenger_;
  std::size_t ahead_limit_;
  Counter& transfers_;
  Counter& waits_;
  std::mutex mutex_;
  AddressTable<Record> records_;
  std::unique_ptr<TokenQueue> queue_;
};

}  // namespace edgedsm

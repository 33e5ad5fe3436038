// Does what a frame's records say, once the connection has let the frame through.
#pragma once

#include "node/peers.hpp"
#include "node/queue_locks.hpp"
#include "node/services.hpp"
#include "node/to_all/receiver.hpp"
#include "node/to_all/sender.hpp"

namespace multiedge {

/// This node's two ends of writes to all.
struct ToAll {
  ToAllSender sender;
  ToAllReceiver receiver;
};

class Performer {
 public:
  Performer(const Context& context, const Services& services, Peers& peers, QueueLocks& locks,
            ToAll& to_all)
      : context_(context), services_(services), peers_(peers), locks_(locks), to_all_(to_all) {}

  /// Needs `from.performing`, unless the frame `is_bulk`. Returns whether a read has taken a loan,
  /// which only one in a frame with no inner fence can.
  bool perform(Peer& from, ConstBytes body, bool has_inner_fence, Time now);
  /// Long writes and nothing else. They run no callback, so many threads may perform such
  /// frames of one peer at once.
  static bool is_bulk(const wire::Frame& frame);
  /// Long results and nothing else.
  static bool is_bulk_result(const wire::Frame& frame);

  std::uint64_t remapped_bytes() const { return remapped_bytes_; }
  std::uint64_t discarded_bytes() const { return discarded_bytes_; }

 private:
  /// What the reads of one frame may do, and have done.
  enum class Borrowing : std::uint8_t { forbidden, allowed, done };

  Status perform(Peer& from, const wire::Record& record, ConstBytes payload, Borrowing& borrowing);
  void perform_for_all(const Peer& from, const wire::Record& record, ConstBytes payload, Time now);
  Status write(const Peer& from, RemoteAddress target, ConstBytes payload);
  Status write_sparse(RemoteAddress target, std::optional<std::uint64_t> reach, ConstBytes payload,
                      void (*apply)(std::byte*, ConstBytes)) const;
  Status notify(const Peer& from, RemoteAddress target, wire::Notify write) const;
  Status read(Peer& from, const wire::Record& record, wire::Read part, Borrowing& borrowing);
  Status atomic(Peer& from, const wire::Record& record, wire::Atomic operands);
  Status assemble(Peer& from, const wire::Record& record, ConstBytes part);
  Status deliver(const Peer& from, const wire::Record& record, ConstBytes message);
  void take_reply(Peer& from, const wire::Record& record, ConstBytes payload);

  const Context& context_;
  const Services& services_;
  Peers& peers_;
  QueueLocks& locks_;
  ToAll& to_all_;
  std::atomic<std::uint64_t> remapped_bytes_ = 0;
  std::atomic<std::uint64_t> discarded_bytes_ = 0;
};

}  // namespace multiedge

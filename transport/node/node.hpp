// All of a node's protocol, with no I/O, clock or thread of its own. Any thread may call it.
#pragma once

#include <algorithm>

#include "node/peers.hpp"
#include "node/performer.hpp"
#include "node/queue_locks.hpp"
#include "node/services.hpp"

namespace multiedge {

class Node {
 public:
  Node(const Context& context, const Services& services, std::vector<Terms> terms);

  // The operations of `Endpoint`, which only queue: operations.cpp.

  Handle write(NodeId peer, RemoteAddress target, ConstBytes source, Flags flags);
  Handle write_to_all(RemoteAddress target, ConstBytes source, Flags flags);
  Handle write_scatter(NodeId peer, RemoteAddress target, ConstBytes source,
                       std::span<const Piece> pieces, Flags flags);
  Handle write_masked(NodeId peer, RemoteAddress target, ConstBytes source,
                      std::span<const std::uint64_t> mask, Flags flags);
  Handle read(NodeId peer, RemoteAddress source, Bytes destination, Flags flags);
  Handle atomic(NodeId peer, wire::Verb verb, RemoteAddress word, wire::Atomic operands,
                std::uint64_t* old, Flags flags);
  Handle send(NodeId peer, HandlerId handler, ConstBytes head, ConstBytes body, Flags flags);
  Handle request_lock(LockId lock, Flags flags);
  Handle pass_lock(LockId lock, ConstBytes payload, Flags flags);
  QueueLocks& locks() { return locks_; }
  Handle sample(NodeId peer, std::uint64_t bytes);

  /// Lets operations go that were issued with `Flags::more`.
  void release();
  /// If the operation is pending, remembers it for `hasten`.
  Status test(Handle handle);
  /// Sees to it that operations which were tested are acknowledged without delay.
  void hasten();
  /// `Endpoint::throttle` begins to wait when the first is true, and goes on until the second is.
  /// The gap between them makes the waits fewer.
  bool is_backed_up() const { return is_fuller_than(8); }
  bool has_room() const { return !is_fuller_than(7); }
  /// The last operation issued to `peer`, which may be `all_nodes`.
  Handle last_issued(NodeId peer) const;
  /// The first failure among the complete operations up to `last`.
  Status first_failure(Handle last) const;
  void refuse_operations() { refusing_ = true; }

  // Frames and time: node.cpp.

  /// Returns how many of the frames it took. It leaves the rest alone if another thread is
  /// performing their peer's operations. With `patient`, it waits for that thread instead.
  std::size_t receive(std::size_t link, std::span<const ConstBytes> frames, Time now, bool patient,
                      wire::Checksum checksum);
  bool receive(std::size_t link, ConstBytes frame, Time now, bool patient) {
    return receive(link, {&frame, 1}, now, patient, wire::Checksum::crc32c) == 1;
  }
  /// Performs some of the node's operations on itself, and returns whether there were any.
  bool perform_local(bool patient);
  /// Returns whether a peer was lost or the alarm rang. Unless `patient`, the alarm stays due while
  /// another thread is in a callback for this node's own operations.
  bool run_timers(Time now, bool patient = true);
  /// Has `run_timers` call `Services::alarm` at `at`, unless an earlier time is pending. Ringing
  /// clears the alarm.
  void set_alarm(Time at) { advance_to(alarm_at_, at); }
  bool has_frames() const {
    return !peers_.transmitting.empty() || to_all_.sender.wants_to_transmit();
  }
  /// Moves every frame that may go into an outbox.
  void transmit(Time now);
  Time deadline() const {
    return peers_.has_local_work
               ? Time::zero()
               : std::min({peers_.deadline.load(), alarm_at_.load(), to_all_.sender.deadline()});
  }
  /// Whether this thread is inside `receive`, `perform_local` or `run_timers`.
  bool is_calling_back() const;
  /// Replaces this thread's record of whose callback it is in (null: nobody's), and returns the old
  /// one. A scheduler of fibers saves and restores it at each switch.
  static const Node* exchange_calling_back(const Node* node);
  /// Ends every connection. The outboxes must be empty, and nothing may be received any more.
  void close();

  void notice(std::string_view line) const {
    if (services_.notice) services_.notice(line);
  }
  Peers& peers() { return peers_; }
  /// Fills in what the node counts.
  void count(Statistics& statistics) const;

 private:
  template <class Pack>
  Handle issue(NodeId to, Flags flags, std::size_t queue_bytes, const Pack& pack);
  bool may_queue(std::size_t bytes) const;
  std::size_t queue_bytes(std::size_t payload_bytes, bool copied) const;
  bool is_fuller_than(std::size_t eighths) const;
  bool is_from_a_peer(std::size_t link, ConstBytes bytes) const;
  /// All of them or none.
  bool receive_group(std::span<const wire::Frame> frames, Time now, bool patient);
  void receive_multicast(const wire::Frame& frame);
  void perform_unblocked(Peer& peer, Time now);
  bool run_peer_timers(Time now);
  bool ring_alarm(Time now, bool patient);

  const Context& context_;
  const Services& services_;
  Peers peers_;
  QueueLocks locks_;
  ToAll to_all_;
  Performer performer_;
  std::atomic<Time> alarm_at_ = never;
  std::atomic<bool> refusing_ = false;
  std::atomic<std::uint64_t> corrupt_frames_ = 0;
  std::atomic<std::uint64_t> foreign_frames_ = 0;
};

}  // namespace multiedge

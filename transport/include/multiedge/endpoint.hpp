// One node's end of its connections to every node of a job.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "multiedge/config.hpp"
#include "multiedge/job.hpp"
#include "multiedge/statistics.hpp"
#include "multiedge/types.hpp"

namespace multiedge {

/// What a queue lock tells the node. Both calls are callbacks in the sense of `Endpoint`.
struct LockEvents {
  /// The token has arrived, with what its last holder passed (nothing, the first time).
  std::function<void(LockId, NodeId from, ConstBytes payload)> granted;
  /// `by` is next in line: call `pass_lock` when done. It comes once per tenure, after `granted`
  /// has returned. Until then the node keeps the token, and may reuse the lock with no message.
  std::function<void(LockId, NodeId by)> wanted;
};

/// Set-up throws. Everything after `connect` returns a status, never calls malloc or stdio, may be
/// called from any thread, and is safe in the handler of a fault raised by the caller's own code.
///
/// Issuing an operation never blocks on the network and never runs a callback. Operations to the
/// node itself work like any other, but cross no link and are not counted.
///
/// Callbacks (handlers, notifications, hooks, lock events) run in a service thread or in a thread
/// that is inside `progress`, `throttle` or a wait. Those from one peer run one at a time; those
/// from different peers may overlap. They may issue operations, call `test`, `flush` and `wake`,
/// and take a mutex under which other threads do the same. They must not wait, nor may a thread
/// that holds such a mutex.
class Endpoint {
 public:
  /// Opens this node's links. `job` must outlive the endpoint.
  Endpoint(Job& job, const Config& config);
  ~Endpoint();
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  /// Whether the receive thread has a core of its own, and so works beside a thread that waits.
  bool has_spare_core() const;

  // Set-up, before `connect`.

  /// Lets peers reach `memory`. `before_read` is called with the range of a peer's read before any
  /// of its bytes are taken. An aligned 8-byte write is stored whole, and a read of up to 4 KiB
  /// that is aligned to 8 bytes loads each word whole. A read of over 1 MiB comes in parts of 1
  /// MiB.
  void add_region(RegionId id, Bytes memory,
                  std::function<void(std::uint64_t offset, std::uint64_t bytes)> before_read = {});
  /// For a region that has been added: called in the thread that called `before_read`, with the
  /// same range, once the read's bytes have been copied.
  void on_read_done(RegionId id,
                    std::function<void(std::uint64_t offset, std::uint64_t bytes)> handler);
  /// For a region that has been added: replies to reads of 64 KiB and more are sent from its
  /// memory, with no copy aside. Such a read lasts until its reply has arrived, and `on_read_done`
  /// is called then, as any callback from that peer. Bytes that change meanwhile make a frame fail
  /// its checksum and be sent again, and the reader may get the old ones or the new.
  void serve_in_place(RegionId id);
  /// A message is performed when its handler returns. Its bytes last as long as the call, and may
  /// have any alignment.
  void on_message(HandlerId id, std::function<void(NodeId from, ConstBytes message)> handler);
  void on_notification(
      std::function<void(NodeId from, RemoteAddress target, std::uint64_t bytes)> handler);
  void on_lock(LockEvents events);
  /// Called when an issued operation fails or a peer is lost, whether or not anyone waits for it.
  /// An operation that is refused was never issued: only its handle tells of that.
  void on_error(std::function<void(NodeId peer, Status status)> handler);
  /// Called when the time given to `set_alarm` has come, as a callback from the node itself.
  void on_alarm(std::function<void()> handler);
  /// For a user that issues where it can neither wait nor try again, as under a mutex: no operation
  /// is refused for passing `queue-bytes`. It keeps to that bound by calling `throttle` where it
  /// can.
  void allow_overshoot();
  /// Collective: connects to every node and starts the service threads, with signals blocked.
  void connect();

  // Operations. One is complete once it has been performed at the peer.

  /// Without `Flags::copy`, `source` must stay as it is until the write is complete.
  Handle write(NodeId peer, RemoteAddress target, ConstBytes source, Flags flags = Flags::none);
  /// Writes to every other node, and sends the bytes once: by multicast, or else down a tree. It is
  /// complete once all have them, and `source` must stay as it is until then. No fence orders it,
  /// and the only flag is `Flags::notify`, whose callbacks count as those of each node itself.
  Handle write_to_all(RemoteAddress target, ConstBytes source, Flags flags = Flags::none);
  /// Writes the given pieces of `source`, which are copied at once.
  Handle write_scatter(NodeId peer, RemoteAddress target, ConstBytes source,
                       std::span<const Piece> pieces, Flags flags = Flags::none);
  /// A dense scatter write: byte `i` is written if bit `i % 64` of `mask[i / 64]` is set, and no
  /// other byte of the target changes. `source` is 64 bytes a mask word, and is copied at once.
  Handle write_masked(NodeId peer, RemoteAddress target, ConstBytes source,
                      std::span<const std::uint64_t> mask, Flags flags = Flags::none);
  /// Complete once `destination` is filled.
  Handle read(NodeId peer, RemoteAddress source, Bytes destination, Flags flags = Flags::none);
  /// Atomics on an aligned word. `old`, unless null, holds the earlier value on completion.
  Handle fetch_add(NodeId peer, RemoteAddress word, std::uint64_t addend, std::uint64_t* old,
                   Flags flags = Flags::none);
  Handle swap(NodeId peer, RemoteAddress word, std::uint64_t value, std::uint64_t* old,
              Flags flags = Flags::none);
  Handle compare_swap(NodeId peer, RemoteAddress word, std::uint64_t expected, std::uint64_t value,
                      std::uint64_t* old, Flags flags = Flags::none);
  /// Runs the peer's handler on `head` followed by `body`. Both are copied at once.
  Handle send(NodeId peer, HandlerId handler, ConstBytes head, ConstBytes body = {},
              Flags flags = Flags::none);
  /// Joins the lock's queue, first come, first served. The node must neither hold the token nor be
  /// in the queue already; the manager asks like any other node.
  Handle request_lock(LockId lock, Flags flags = Flags::none);
  /// Hands the token and a copy of `payload` to the node that `wanted` named.
  Handle pass_lock(LockId lock, ConstBytes payload, Flags flags = Flags::none);
  /// These two make both ends forget a lock, and send nothing. First its manager withdraws the
  /// token, which fails unless `holder` is the last node in the queue. The next request then gets a
  /// new token. Once the holder has heard of that, it drops the old one. That fails only while its
  /// `granted` has not returned.
  bool withdraw_lock(std::uint64_t key, NodeId holder);
  bool drop_lock(LockId lock);

  // Progress.

  /// Starts sending all that has been issued.
  void flush();
  /// `pending`, `ok`, or why the operation failed. Does not drive the engine.
  Status test(Handle handle) const;
  /// Drives the engine once, without blocking.
  /// Returns whether any frame had come.
  bool progress();
  /// For a busy thread to call often. While frames keep coming it drives the engine now and then,
  /// which spares the receive thread its wake-ups; otherwise it costs next to nothing.
  void glance();
  Status wait(Handle handle);
  /// Drives the engine until `done`, which runs with no lock of the engine held. It is asked again
  /// whenever an operation has been performed here or has completed, and after `wake`.
  void wait_until(Predicate done);
  /// Waits likewise, but sleeps at once and leaves the engine and its core to other threads. Those
  /// call `done` too, so it must take no lock.
  void rest_until(Predicate done);
  /// Makes waiting threads ask their predicates again. Cheap when nobody sleeps.
  void wake();
  /// Between these calls, the receive threads of a node with one worker sleep and do not spin, so
  /// that the kernel need not interrupt their cores for changes of protection. The caller must not
  /// wait meanwhile.
  void begin_hush();
  void end_hush();
  /// Sleeps until `done` without driving the engine, as a mutex would, so a callback may call it.
  /// `done` is asked again after each `end_stalls`.
  void stall_until(Predicate done);
  void end_stalls();
  /// There is one alarm: the earliest pending time wins, and ringing clears it. Callbacks may set
  /// it.
  void set_alarm(std::chrono::nanoseconds from_now);
  /// Waits while incomplete operations take more than a few MiB, or half of `queue-bytes`.
  void throttle();
  /// Waits for every operation issued so far, and returns the first failure among them.
  Status drain();
  /// Collective: drains, waits for every node to do so, then stops sending. Operations that other
  /// threads issue once it has begun may fail with `Status::closed`, which `on_error` is not told.
  void close();

  NodeId self() const;
  std::size_t nodes() const;
  /// Binds the calling thread, the node's `worker`-th, to its core, if the host has enough.
  void place_worker(std::size_t worker);
  /// A snapshot of the counters. After `close` they are final.
  Statistics statistics() const;

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace multiedge

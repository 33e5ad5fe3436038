// The runtime's own messages: plain structs, with calls and replies, and with or without a stamp.
#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <type_traits>
#include <vector>

#include "base/bytes.hpp"
#include "base/span.hpp"
#include "base/thread.hpp"
#include "base/tuning.hpp"
#include "net/chores.hpp"
#include "net/kind.hpp"
#include "net/room.hpp"
#include "net/spill_lock.hpp"
#include "net/wait_gossip.hpp"

namespace edgedsm {

/// Lives on the stack of a thread that waits for replies. Its address travels with the request.
struct Call {
  std::atomic<std::size_t> pending{1};
  /// The sum of the replies' values.
  std::atomic<std::uint64_t> value{0};

  bool done() const { return pending.load(std::memory_order_acquire) == 0; }
};

/// Raises a count that several threads keep, unless another has raised it further.
inline void raise_to(std::atomic<std::uint64_t>& count, std::uint64_t value) {
  for (std::uint64_t seen = count; seen < value && !count.compare_exchange_weak(seen, value);) {
  }
}

/// Whom to answer.
struct Caller {
  NodeId node;
  Call* call;
};

/// A message to the node itself runs its handler at once, so do not send one while holding a mutex
/// that the handler takes. Replies take none.
class Messenger {
 public:
  Messenger(Fabric& fabric, Waiter& waiter, Probe& probe, const Tuning& tuning);
  /// The protocol that writes and reads the stamps.
  void use(Protocol& protocol) { protocol_ = &protocol; }

  Fabric& fabric() const { return fabric_; }
  Waiter& waiter() const { return waiter_; }
  Chores& chores() { return chores_; }
  Room& room() { return room_; }
  SpillLock& spill_lock() { return spill_lock_; }
  Probe& probe() const { return probe_; }
  const Tuning& tuning() const { return tuning_; }
  Protocol& protocol() const { return *protocol_; }
  NodeId self() const { return self_; }
  std::size_t nodes() const { return nodes_; }
  Caller caller(Call& call) const { return {self_, &call}; }
  /// The node that keeps the queue of the lock, barrier or condition at `address`.
  NodeId manager_of(std::uintptr_t address) const {
    return node_id((address / tuning_.managed_bytes * 0x9e3779b97f4a7c15 >> 32) % nodes_);
  }

  /// `handler(from, message, body)`
  template <class Message, class Handler>
  void on(Handler handler) {
    listen(
        Message::kind,
        [handler](NodeId from, ConstBytes head, ConstBytes body) {
          handler(from, take<Message>(head), body);
        },
        sizeof(Message));
  }
  /// `handler(from, message)`, once the message's stamp has been read.
  template <class Message, class Handler>
  void on_stamped(Handler handler) {
    on<Message>([this, handler](NodeId from, const Message& message, ConstBytes stamp) {
      read_stamp(from, stamp);
      handler(from, message);
    });
  }

  template <class Message>
  Handle send(NodeId to, const Message& message, ConstBytes body = {}, Flags flags = Flags::none) {
    return deliver(to, Message::kind, bytes_of(message), body, flags);
  }
  /// To this node. Its handler runs when the caller's has ended, and holds up no link.
  template <class Message>
  void send_later(const Message& message) {
    fabric_.send(self_, static_cast<multiedge::HandlerId>(Message::kind), bytes_of(message), {},
                 Flags::none);
  }
  /// Adds a stamp for all that this node has released or heard of, and sends the release with it.
  template <class Message>
  void send_stamped(NodeId to, const Message& message, Flags flags = traffic::other) {
    deliver_stamped(to, Message::kind, bytes_of(message), flags);
  }
  /// Sends `message`, whose `caller` this fills in, and waits for the reply.
  template <class Message>
  std::uint64_t ask(NodeId to, Message message, ConstBytes body = {}) {
    return ask_nodes(index(to), index(to) + 1, message, body);
  }
  /// The same for nodes `first` to `end` - 1, at once.
  template <class Message>
  std::uint64_t ask_nodes(std::size_t first, std::size_t end, Message message,
                          ConstBytes body = {}) {
    Call call{.pending = end - first};
    message.caller = caller(call);
    for (std::size_t node = first; node < end; ++node) send(node_id(node), message, body);
    return wait(call);
  }

  void reply(Caller caller, std::uint64_t value = 0);
  void reply_stamped(Caller caller, Flags cause = traffic::other, std::uint64_t value = 0);
  /// Counts one reply to a call of this node's.
  void complete(Call& call, std::uint64_t value = 0);
  std::uint64_t wait(const Call& call);
  /// Waits for an operation that must not fail.
  void wait(Handle handle);
  /// Room for the protocol's stamp, and for what this layer adds to it.
  using StampBuffer = std::array<std::byte, WaitGossip::most_bytes + max_stamp_bytes>;
  /// Returns the part of `room` that it used.
  Bytes write_stamp(NodeId to, Bytes room);
  void read_stamp(NodeId from, ConstBytes stamp);
  WaitGossip& waits() { return waits_; }

  /// Releases are numbered as they begin, so that a lock can tell whether it needs another.
  void release() {
    count_release([this] { protocol_->release(); });
  }
  /// For a call of the protocol that includes a release.
  void count_release(const auto& call) {
    const std::uint64_t number = ++releases_begun_;
    call();
    raise_to(releases_done_, number);
  }
  /// The first release that is sure to include the calling thread's writes so far.
  std::uint64_t next_release() const {
    // Pairs with the increment above: either this sees it, or that release sees the writes.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return releases_begun_.load(std::memory_order_relaxed) + 1;
  }
  bool has_released(std::uint64_t number) const { return releases_done_ >= number; }

  /// The node has one alarm, and it calls every handler. Each sets it again if it is still waiting.
  void on_alarm(std::function<void()> handler) { alarm_handlers_.push_back(std::move(handler)); }
  /// Waits until `done`, but for no longer than `time`. Returns whether it is done.
  bool wait_for(Duration time, multiedge::Predicate done);
  void pause(Duration time) {
    wait_for(time, [] { return false; });
  }

 private:
  using Listener = std::function<void(NodeId, ConstBytes head, ConstBytes body)>;

  void listen(Kind kind, Listener listener, std::size_t head_bytes);
  Handle deliver(NodeId to, Kind kind, ConstBytes head, ConstBytes body, Flags flags);
  void deliver_stamped(NodeId to, Kind kind, ConstBytes head, Flags flags);

  Fabric& fabric_;
  Waiter& waiter_;
  Probe& probe_;
  const Tuning& tuning_;
  NodeId self_;
  std::size_t nodes_;
  Chores chores_{fabric_, waiter_, probe_, tuning_};
  Room room_{waiter_, probe_};
  SpillLock spill_lock_{waiter_};
  Protocol* protocol_ = nullptr;
  std::array<Listener, static_cast<std::size_t>(Kind::count)> listeners_;
  std::vector<std::function<void()>> alarm_handlers_;
  std::atomic<std::uint64_t> alarms_{0};
  WaitGossip waits_{waiter_, self_, nodes_};
  std::atomic<std::uint64_t> releases_begun_{0};
  std::atomic<std::uint64_t> releases_done_{0};
};

}  // namespace edgedsm

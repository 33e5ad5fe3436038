// Locks by message handlers, as plain HLRC has them. A lock's manager knows only who asked last,
// and forwards each request there; the token then goes straight from holder to holder.
#include <optional>

#include "base/address_table.hpp"
#include "sync/token_queue.hpp"

namespace edgedsm {
namespace {

struct Request {
  static constexpr Kind kind = Kind::lock_request;
  std::uintptr_t lock;
};

struct Forward {
  static constexpr Kind kind = Kind::lock_forward;
  std::uintptr_t lock;
  NodeId by;
};

/// Followed by the stamp.
struct Grant {
  static constexpr Kind kind = Kind::lock_grant;
  std::uintptr_t lock;
};

class HandlerQueue final : public TokenQueue {
 public:
  HandlerQueue(Messenger& messenger, Events events)
      : messenger_(messenger),
        events_(std::move(events)),
        mutex_(messenger.waiter()),
        records_(messenger.waiter(), messenger.tuning().objects) {
    messenger.on<Request>(
        [this](NodeId from, Request request, ConstBytes) { enqueue(request.lock, from); });
    messenger.on<Forward>([this](NodeId, Forward forward, ConstBytes) {
      meet(forward.lock, [&](Record& record) { record.next = forward.by; });
    });
    messenger.on<Grant>([this](NodeId from, Grant grant, ConstBytes stamp) {
      messenger_.read_stamp(from, stamp);
      events_.granted(grant.lock);
      meet(grant.lock, [](Record& record) { record.granted = true; });
    });
  }

  void request(std::uintptr_t lock) override {
    post(messenger_.manager_of(lock), Request{lock}, {}, request_fence | Flags::more);
  }
  void pass(std::uintptr_t lock, NodeId to, ConstBytes stamp) override {
    post(to, Grant{lock}, stamp, pass_fence);
  }
  bool withdraw(std::uintptr_t lock, NodeId holder) override {
    const std::scoped_lock guard(mutex_);
    if (records_[lock].last != holder) return false;
    records_[lock].last.reset();
    erase_if_blank(lock);
    return true;
  }
  bool drop(std::uintptr_t lock) override {
    const std::scoped_lock guard(mutex_);
    if (!std::exchange(records_[lock].granted, false)) return false;
    erase_if_blank(lock);
    return true;
  }
  void trim() override { records_.trim(); }

 private:
  struct Record {
    /// At the manager.
    std::optional<NodeId> last;
    /// A node's own grant and its successor's request come in either order.
    std::optional<NodeId> next;
    bool granted;
  };

  /// Through the fabric even to this node, so that no event is raised under the caller's mutex.
  template <class Message>
  void post(NodeId to, const Message& message, ConstBytes body, Flags flags) {
    messenger_.fabric().send(to, static_cast<multiedge::HandlerId>(Message::kind),
                             bytes_of(message), body, flags | traffic::lock);
  }

  void erase_if_blank(std::uintptr_t lock) {
    const Record& record = records_[lock];
    if (!record.last && !record.next && !record.granted) records_.erase(lock);
  }

  void enqueue(std::uintptr_t lock, NodeId by) {
    const std::scoped_lock guard(mutex_);
    const std::optional<NodeId> last = std::exchange(records_[lock].last, by);
    last ? post(*last, Forward{lock, by}, {}, Flags::none) : post(by, Grant{lock}, {}, Flags::none);
  }

  template <class Update>
  void meet(std::uintptr_t lock, Update update) {
    std::unique_lock guard(mutex_);
    Record& record = records_[lock];
    update(record);
    if (!record.granted || !record.next) return;
    record.granted = false;
    const NodeId next = *std::exchange(record.next, std::nullopt);
    erase_if_blank(lock);
    guard.unlock();
    events_.wanted(lock, next);
  }

  Messenger& messenger_;
  Events events_;
  Mutex mutex_;
  AddressTable<Record> records_;
};

}  // namespace

std::unique_ptr<TokenQueue> make_handler_queue(Messenger& messenger, TokenQueue::Events events) {
  return std::make_unique<HandlerQueue>(messenger, std::move(events));
}

}  // namespace edgedsm

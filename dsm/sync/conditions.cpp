#include "sync/conditions.hpp"

namespace edgedsm {
namespace {

/// `caller` is answered once `sleeper` is in the queue.
struct Enqueue {
  static constexpr Kind kind = Kind::cond_wait;
  Caller caller;
  Caller sleeper;
  std::uintptr_t condition;
};

/// Answered with 1 if `sleeper` was still in the queue. If not, its wake-up is on the way.
struct GiveUp {
  static constexpr Kind kind = Kind::cond_give_up;
  Caller caller;
  Caller sleeper;
  std::uintptr_t condition;
};

struct Signal {
  static constexpr Kind kind = Kind::cond_signal;
  std::uintptr_t condition;
  bool all;
};

/// Followed by the sender's `WaitGossip`.
struct LongWait {
  static constexpr Kind kind = Kind::long_wait;
};

/// A program may signal with no synchronisation since the wait began, as a timer thread does. No
/// stamp then tells it of the waiter, so a wait that has lasted this long tells every node itself.
constexpr Duration long_wait = std::chrono::microseconds(500);

}  // namespace

Conditions::Conditions(Messenger& messenger, Locks& locks)
    : messenger_(messenger),
      locks_(locks),
      waits_(messenger.probe().counter("cond_waits")),
      signals_spared_(messenger.probe().counter("signals_spared")),
      mutex_(messenger.waiter()),
      waiters_(messenger) {
  messenger.on<Enqueue>([this](NodeId, const Enqueue& request, ConstBytes) {
    const std::scoped_lock guard(mutex_);
    waiters_.push(request.condition, request.sleeper);
    messenger_.reply(request.caller);
  });
  messenger.on<GiveUp>([this](NodeId, const GiveUp& request, ConstBytes) {
    const std::scoped_lock guard(mutex_);
    messenger_.reply(request.caller, waiters_.remove(request.condition, request.sleeper) ? 1 : 0);
  });
  messenger.on<LongWait>(
      [this](NodeId from, LongWait, ConstBytes gossip) { messenger_.waits().read(from, gossip); });
  messenger.on_stamped<Signal>([this](NodeId, const Signal& signal) {
    const std::scoped_lock guard(mutex_);
    while (const std::optional<Caller> sleeper = waiters_.pop(signal.condition)) {
      messenger_.reply_stamped(*sleeper, traffic::lock);
      if (!signal.all) break;
    }
  });
}

void Conditions::wait(std::uintptr_t condition, std::uintptr_t lock) {
  wait_for(condition, lock, std::nullopt);
}

bool Conditions::wait_for(std::uintptr_t condition, std::uintptr_t lock,
                          std::optional<Duration> time) {
  const Booked waiting(messenger_.probe(), Activity::condition);
  locks_.check_held(lock, "wait on a condition with the release");
  const Span span(messenger_.probe(), Event::condition, condition);
  waits_.add();
  messenger_.waits().begin_wait(condition);
  // The lock is kept until the manager has the waiter, so no later signal can miss it.
  Call woken;
  messenger_.ask(messenger_.manager_of(condition),
                 Enqueue{.sleeper = messenger_.caller(woken), .condition = condition});
  locks_.unlock(lock);
  const bool signalled = sleep(condition, woken, time);
  messenger_.waits().end_wait(condition);
  locks_.lock(lock);
  messenger_.protocol().acquire();
  return signalled;
}

bool Conditions::sleep(std::uintptr_t condition, Call& woken, std::optional<Duration> time) {
  const auto done = [&] { return woken.done(); };
  if (messenger_.tuning().fewer_releases && messenger_.nodes() > 1 &&
      (!time || *time > long_wait)) {
    if (!messenger_.wait_for(long_wait, done)) announce_waits();
    if (time) *time -= long_wait;
  }
  if (time && !messenger_.wait_for(*time, done) &&
      messenger_.ask(messenger_.manager_of(condition),
                     GiveUp{.sleeper = messenger_.caller(woken), .condition = condition}) != 0) {
    return false;
  }
  messenger_.waiter().block("condition", condition, done);
  return true;
}

void Conditions::announce_waits() {
  for (std::size_t node = 0; node < messenger_.nodes(); ++node) {
    if (node_id(node) == messenger_.self()) continue;
    std::array<std::byte, WaitGossip::most_bytes> buffer;
    Bytes room = buffer;
    messenger_.waits().write(node_id(node), room);
    messenger_.send(node_id(node), LongWait{}, {buffer.data(), room.data()}, Flags::more);
  }
}

void Conditions::signal(std::uintptr_t condition, bool all) {
  if (messenger_.tuning().fewer_releases && !messenger_.waits().may_have_waiters(condition))
    return signals_spared_.add();
  if (messenger_.nodes() > 1) messenger_.release();
  messenger_.send_stamped(messenger_.manager_of(condition), Signal{condition, all});
}

}  // namespace edgedsm

#include "sync/locks.hpp"

#include <algorithm>

#include "runtime/worker.hpp"
#include "stats/span.hpp"

namespace edgedsm {
namespace {

/// Different in each thread.
const void* this_thread() { return static_cast<const void*>(&this_worker); }

/// Locks that one thread has had to wait for, at a constant stride.
struct Sweep {
  std::uintptr_t last;
  std::uintptr_t stride;
  std::size_t length;
  /// How many of the next ones have been asked for.
  std::size_t ahead;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Sweep sweep{};

}  // namespace

Locks::Locks(Messenger& messenger, Counters& counters, bool in_engine, std::size_t ahead_limit)
    : messenger_(messenger),
      ahead_limit_(ahead_limit),
      transfers_(counters.named("lock_transfers")),
      waits_(counters.named("lock_waits")) {
  TokenQueue::Events events{.granted =
                                [this](std::uintptr_t address) {
                                  Record& record = records_[address];
                                  update(record, address, [&] {
                                    record.bits |= has_token;
                                    record.requested = false;
                                    record.fresh = true;
                                  });
                                },
                            .wanted =
                                [this](std::uintptr_t address, NodeId by) {
                                  Record& record = records_[address];
                                  update(record, address, [&] {
                                    record.wanted = true;
                                    record.wanted_by = by;
                                    record.quota = record.tickets;
                                  });
                                }};
  queue_ = (in_engine ? make_engine_queue : make_handler_queue)(messenger, std::move(events));
}

void Locks::lock(std::uintptr_t address) {
  Record& record = records_[address];
  std::uint32_t free = has_token;
  if (!record.bits.compare_exchange_strong(free, has_token | held, std::memory_order_acquire)) {
    wait_in_line(record, address);
  }
  record.holder.store(this_thread(), std::memory_order_relaxed);
  record.holding_worker.store(this_worker != nullptr ? this_worker->id : -1,
                              std::memory_order_relaxed);
}

void Locks::wait_in_line(Record& record, std::uintptr_t address) {
  if (record.holder.load(std::memory_order_relaxed) == this_thread()) {
    fail_with("deadlock: lock {:#x} is locked again by the worker that holds it", address);
  }
  const TimeAs waiting(Activity::lock);
  const Span span(Event::lock, address);
  waits_.add();
  std::uint32_t ticket = 0;
  // The wait below sends what these two issue.
  change_record(record, address, [&] {
    ticket = record.tickets++;
    if (messenger_.nodes() == 1) record.bits |= has_token;
  });
  if (messenger_.nodes() > 1) ask_ahead(address);
  block(messenger_.endpoint(), "lock", address,
        [&] { return record.served.load(std::memory_order_acquire) == ticket + 1; });
  if (!record.fresh.exchange(false)) return;
  const Span acquiring(Event::acquire, address);
  messenger_.protocol().acquire();
}

// A token that comes early is not held, and leaves again as soon as another node asks for it.
void Locks::ask_ahead(std::uintptr_t address) {
  const std::uintptr_t stride = address - std::exchange(sweep.last, address);
  if (stride == 0 || stride != sweep.stride) {
    sweep = {address, stride};
    return;
  }
  const std::size_t window = std::min(2 * sweep.length++, ahead_limit_);
  sweep.ahead -= std::min<std::size_t>(sweep.ahead, 1);
  if (sweep.ahead >= window || sweep.ahead > window / 2) return;
  const std::scoped_lock guard(mutex_);
  while (sweep.ahead < window) {
    const std::uintptr_t next = address + ++sweep.ahead * stride;
    Record& record = records_[next];
    if ((record.bits & has_token) == 0 && !std::exchange(record.requested, true))
      queue_->request(next);
  }
}

void Locks::unlock(std::uintptr_t address) {
  Record& record = records_[address];
  check_held(record, address, "unlock");
  record.holder.store(nullptr, std::memory_order_relaxed);
  std::uint32_t undisturbed = has_token | held;
  if (record.bits.compare_exchange_strong(undisturbed, has_token, std::memory_order_release)) {
    messenger_.endpoint().glance();  // for a request, which would otherwise wake a thread
    return;
  }
  const TimeAs handing_over(Activity::lock);
  update(record, address, [&] { record.bits &= ~held; });
}

void Locks::check_held(std::uintptr_t address, std::string_view action) {
  check_held(records_[address], address, action);
}

void Locks::check_held(const Record& record, std::uintptr_t address,
                       std::string_view action) const {
  if (record.holder.load(std::memory_order_relaxed) != this_thread()) {
    fail_with("{} of lock {:#x}, which is not held by the caller", action, address);
  }
}

template <class Change>
void Locks::update(Record& record, std::uintptr_t address, Change change) {
  if (change_record(record, address, change)) messenger_.endpoint().flush();
}

/// Shuts the fast paths, makes the change, and then does whatever it has made possible. Returns
/// whether that issued an operation.
template <class Change>
bool Locks::change_record(Record& record, std::uintptr_t address, Change change) {
  bool handed_over = false;
  bool sent = false;
  {
    const std::scoped_lock guard(mutex_);
    record.bits |= queued;
    change();
    if ((record.bits & held) == 0 && record.wanted && record.served == record.quota) {
      pass_token(record, address);
      sent = true;
    }
    if ((record.bits & held) == 0 && record.served != record.tickets) {
      if ((record.bits & has_token) != 0) {
        record.bits |= held;
        ++record.served;
        handed_over = true;
      } else if (!std::exchange(record.requested, true)) {
        queue_->request(address);
        sent = true;
      }
    }
    if (record.served == record.tickets && !record.wanted && !record.fresh) record.bits &= ~queued;
  }
  if (handed_over) messenger_.endpoint().wake();
  return sent;
}

void Locks::pass_token(Record& record, std::uintptr_t address) {
  const TimeAs handing_over(Activity::lock);
  const Span span(Event::hand_over, address, index(record.wanted_by));
  Protocol& protocol = messenger_.protocol();
  protocol.release();
  std::array<std::byte, max_stamp_bytes> stamp;
  const std::size_t size = protocol.write_stamp(record.wanted_by, stamp);
  queue_->pass(address, record.wanted_by, std::span(stamp).first(size));
  record.bits &= ~has_token;
  record.wanted = false;
  transfers_.add();
}

void Locks::for_each_held(const std::function<void(std::uintptr_t, int)>& visit) const {
  for (const auto& entry : records_.entries()) {
    if (entry.record.holder != nullptr) visit(entry.address, entry.record.holding_worker);
  }
}

}  // namespace edgedsm

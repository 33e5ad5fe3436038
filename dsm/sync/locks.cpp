#include "sync/locks.hpp"

#include <algorithm>

namespace edgedsm {
namespace {

/// Answered with 1 if a thread of that node holds the lock.
struct Inquiry {
  static constexpr Kind kind = Kind::lock_inquiry;
  Caller caller;
  std::uintptr_t lock;
};

/// A free token mostly comes within this time, and then no node need be asked about it.
constexpr Duration usual_transfer = std::chrono::microseconds(100);
constexpr Duration most_between_inquiries = std::chrono::milliseconds(5);

/// From a node to itself.
struct HandOver {
  static constexpr Kind kind = Kind::hand_over;
  std::uintptr_t lock;
  std::uint64_t to;
};

struct EarlyStamp {
  static constexpr Kind kind = Kind::early_stamp;
};

}  // namespace

Locks::Locks(Messenger& messenger)
    : messenger_(messenger),
      waiter_(messenger.waiter()),
      tuning_(messenger.tuning()),
      transfers_(messenger.probe().counter("lock_transfers")),
      waits_(messenger.probe().counter("lock_waits")),
      tenures_(messenger.probe().counter("lock_tenures")),
      releases_spared_(messenger.probe().counter("releases_spared")),
      early_acquires_(messenger.probe().counter("early_acquires")),
      mutex_(waiter_),
      records_(waiter_, tuning_.objects) {
  deferred_.reserve(tuning_.locks_in_tenure);
  TokenQueue::Events events{
      .granted = [this](std::uintptr_t address) { on_granted(address); },
      .wanted = [this](std::uintptr_t address, NodeId by) { on_wanted(address, by); }};
  queue_ =
      (tuning_.engine_locks ? make_engine_queue : make_handler_queue)(messenger, std::move(events));
  messenger.on_stamped<EarlyStamp>([this](NodeId, const EarlyStamp&) {
    ++early_stamps_;
    waiter_.wake();
  });
  messenger.on<HandOver>([this](NodeId, const HandOver& hand_over, ConstBytes) {
    let_go(hand_over.lock, node_id(hand_over.to));
  });
  messenger.on_alarm([this] { end_tenures(false); });
  messenger.on<Inquiry>([this](NodeId, const Inquiry& inquiry, ConstBytes) {
    messenger_.reply(inquiry.caller, held_here(inquiry.lock) ? 1 : 0);
  });
}

void Locks::on_granted(std::uintptr_t address) {
  update(address, [&](Record& record) {
    invariant((record.bits & has_token) == 0 && record.requested,
              "a token comes once, when asked for");
    record.bits |= has_token;
    record.requested = false;
    record.fresh = true;
    record.uses.store(0, std::memory_order_relaxed);
    if (record.missed) record.moved_at = waiter_.now();
  });
}

void Locks::on_wanted(std::uintptr_t address, NodeId by) {
  std::unique_lock guard(mutex_);
  const Record& record = records_[address];
  Deferred request{address, by, {record.moved_at, hand_over_}};
  if (tuning_.lock_tenure != Duration::zero() && (record.missed || record.is_reserved) &&
      deferred_.size() < tuning_.locks_in_tenure) {
    request.asked_at = waiter_.now();
    request.uses_when_asked = record.uses.load(std::memory_order_relaxed);
    if (goes_on(request, record, false)) {
      deferred_.push_back(request);
      return tenures_.add();
    }
  }
  const bool is_spared = tuning_.fewer_releases && is_released(record);
  guard.unlock();
  // A release may take long, and the link that has brought the request must not wait for it.
  if (is_spared) return let_go(address, by);
  messenger_.send_later(HandOver{address, index(by)});
}

Duration Locks::reserved_until(const Deferred& request, const Record& record) const {
  // A sweep that waits must not hold up the node that it waits for.
  if (stalled_sweeps_ != 0) return {};
  // It may also pass this lock by.
  constexpr int most_slices = 4;
  if (record.uses.load(std::memory_order_relaxed) == 0)
    return std::min(swept_at_ + tuning_.sweep_slice,
                    request.asked_at + most_slices * tuning_.sweep_slice);
  return is_released(record) ? Duration::zero() : request.asked_at + tuning_.sweep_slice;
}

bool Locks::goes_on(Deferred& request, const Record& record, bool ends_tenures) {
  const Duration now = waiter_.now();
  const Duration left = record.is_reserved ? reserved_until(request, record) - now
                        : ends_tenures
                            ? Duration::zero()
                            : request.tenure.left(now, record.uses.load(std::memory_order_relaxed));
  if (left > Duration::zero()) messenger_.fabric().set_alarm(left);
  return left > Duration::zero();
}

void Locks::let_go(std::uintptr_t address, NodeId by) {
  update(address, [&](Record& record) {
    invariant((record.bits & has_token) != 0 && !record.wanted, "a token has one successor");
    record.wanted = true;
    record.wanted_by = by;
    record.quota = record.tickets;
  });
}

void Locks::end_tenures(bool all) {
  std::unique_lock guard(mutex_);
  for (std::size_t at = 0; at < deferred_.size();) {
    const Deferred request = deferred_[at];
    if (goes_on(deferred_[at], records_[request.address], all)) {
      ++at;
      continue;
    }
    judge_tenure(request, records_[request.address]);
    deferred_[at] = deferred_.back();
    deferred_.pop_back();
    guard.unlock();
    let_go(request.address, request.by);
    guard.lock();
  }
}

// Nodes that take strict turns only lose by a tenure.
void Locks::judge_tenure(const Deferred& request, Record& record) {
  constexpr int most_doublings = 6;
  if (record.is_reserved) return;
  const bool was_used =
      record.uses.load(std::memory_order_relaxed) > std::max(request.uses_when_asked, 1U);
  record.idle_tenures = was_used ? 0 : std::min(record.idle_tenures + 1, most_doublings);
  record.tenures_to_skip = (1U << record.idle_tenures) - 1;
}

void Locks::lock(std::uintptr_t address) {
  if (!lock_at_once(address)) become_holder(wait_in_line(address));
}

bool Locks::try_lock(std::uintptr_t address) { return try_lock_for(address, Duration::zero()); }

bool Locks::try_lock_for(std::uintptr_t address, Duration time) {
  if (lock_at_once(address)) return true;
  Record* const record = wait_in_line_for(address, time);
  if (record != nullptr) become_holder(*record);
  return record != nullptr;
}

bool Locks::held_here(std::uintptr_t address) {
  return (records_[address].bits & ~queued) == (tag_of(address) | has_token | held);
}

bool Locks::held_by_caller(std::uintptr_t address) {
  return records_[address].holder.load(std::memory_order_relaxed) == &waiter_.this_thread();
}

bool Locks::lock_at_once(std::uintptr_t address) {
  Record* const record = records_.find(address);
  messenger_.probe().count_step();
  std::uint64_t free = tag_of(address) | has_token;
  if (record == nullptr ||
      !record->bits.compare_exchange_strong(free, free | held, std::memory_order_acquire))
    return false;
  become_holder(*record);
  return true;
}

void Locks::become_holder(Record& record) {
  const Thread& thread = waiter_.this_thread();
  record.holder.store(&thread, std::memory_order_relaxed);
  record.holding_worker.store(thread.worker, std::memory_order_relaxed);
  record.uses.store(record.uses.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

Locks::Record& Locks::wait_in_line(std::uintptr_t address) {
  if (held_by_caller(address)) {
    fail_with("deadlock: lock {:#x} is locked again by the worker that holds it", address);
  }
  const Booked waiting(messenger_.probe(), activity_of(address));
  const Span span(messenger_.probe(), Event::lock, address);
  waits_.add();
  Place place;
  // The wait below sends what these two issue.
  bool has_tenures = false;
  bool was_foreseen = false;
  change_record(address, [&](Record& joined) {
    was_foreseen = joined.requested || (joined.bits & has_token) != 0;
    join_line(joined, place);
    has_tenures = !deferred_.empty();
  });
  Record& record = records_[address];
  const bool is_stalled = messenger_.nodes() > 1 && ask_ahead(record, address, was_foreseen);
  // The tokens that the sweep has used leave in a callback, and so share frames.
  if (has_tenures && is_stalled) {
    messenger_.fabric().set_alarm({});
  } else if (has_tenures && tuning_.threads_per_node == 1 && (record.bits & has_token) == 0) {
    end_tenures(true);  // the node's only worker has turned to another lock
  }
  // Nodes that queue for one lock can release side by side now. At the hand-over they would do it
  // one after another.
  if (tuning_.fewer_releases && (record.bits & has_token) == 0 &&
      record.cost_a_release.exchange(false)) {
    release_while_waiting();
  }
  const auto served = [&] { return place.served.load(std::memory_order_acquire); };
  for (;;) {
    messenger_.chores().help_while_blocked("lock", address,
                                           [&] { return served() || early_stamps_ != 0; });
    if (served()) break;
    if (early_stamps_.exchange(0) == 0) continue;
    early_acquires_.add();
    messenger_.protocol().acquire();
  }
  if (is_stalled) {
    const std::scoped_lock guard(mutex_);
    --stalled_sweeps_;
    swept_at_ = waiter_.now();
  }
  invariant((record.bits & (has_token | held)) == (has_token | held), "a wait ends with the lock");
  acquire_if_fresh(record, address);
  return record;
}

// Each later holder will have to act on this release. Those that are waiting too can do so now,
// side by side, and not one after another inside the critical section.
void Locks::release_while_waiting() {
  messenger_.fabric().flush();
  bool is_large = false;
  messenger_.count_release([&] { is_large = messenger_.protocol().release_ahead(); });
  if (!is_large) return;
  for (std::size_t node = 0; node < messenger_.nodes(); ++node) {
    if (node_id(node) != messenger_.self()) messenger_.send_stamped(node_id(node), EarlyStamp{});
  }
}

// A request for the token cannot be taken back. If the thread gives up, the token still comes, and
// lies here free like one that was asked for ahead.
Locks::Record* Locks::wait_in_line_for(std::uintptr_t address, Duration time) {
  if (time <= Duration::zero() && held_here(address)) return nullptr;
  const Booked waiting(messenger_.probe(), activity_of(address));
  const Span span(messenger_.probe(), Event::lock, address);
  waits_.add();
  Place place;
  bool asked_before = false;
  update(address, [&](Record& joined) {
    asked_before = joined.requested;
    join_line(joined, place);
  });
  Record& record = records_[address];
  const auto served = [&] { return place.served.load(std::memory_order_acquire); };
  if (!asked_before && (record.bits & has_token) == 0) time = std::max(time, usual_transfer);
  for (Duration pause = usual_transfer;
       !messenger_.wait_for(time, served) && !held_anywhere(address);
       pause = std::min(2 * pause, most_between_inquiries)) {
    time = pause;
  }
  if (!served()) {
    update(address, [&](Record&) {
      if (!served()) leave_line(record, place);
    });
  }
  if (!served()) return nullptr;
  acquire_if_fresh(record, address);
  return &record;
}

void Locks::join_line(Record& record, Place& place) const {
  place.ticket = record.tickets++;
  (record.first == nullptr ? record.first : record.last->next) = &place;
  record.last = &place;
  if (messenger_.nodes() == 1) record.bits |= has_token;
}

void Locks::leave_line(Record& record, const Place& place) {
  Place* before = nullptr;
  for (Place* at = record.first; at != &place; at = at->next) before = at;
  (before == nullptr ? record.first : before->next) = place.next;
  if (record.last == &place) record.last = before;
}

// The token's queue tells a node nothing of those ahead of it, so every node is asked.
bool Locks::held_anywhere(std::uintptr_t address) {
  return held_here(address) ||
         messenger_.ask_nodes(0, messenger_.nodes(), Inquiry{.lock = address}) != 0;
}

void Locks::acquire_if_fresh(Record& record, std::uintptr_t address) {
  if (!record.fresh.exchange(false)) return;
  const Span acquiring(messenger_.probe(), Event::acquire, address);
  messenger_.protocol().acquire();
}

// A token that comes early is not held, so another node can still have it first.
bool Locks::ask_ahead(Record& record, std::uintptr_t address, bool was_foreseen) {
  const std::scoped_lock guard(mutex_);
  Thread::LockSweep& sweep = waiter_.this_thread().lock_sweep;
  const auto is_long = [&] { return forecast_.window_of(sweep) >= tuning_.least_reserving_window; };
  // Another node has taken this token, and so it has probably taken the next ones too.
  if (!was_foreseen && is_long()) LockForecast::forget_requests(sweep);
  forecast_.on_wait(sweep, address, record.position, [&](std::uintptr_t next) {
    Record& other = records_[next];
    const bool is_here = (other.bits & has_token) != 0;
    if (!is_here && !std::exchange(other.requested, true)) queue_->request(next);
    if (!is_here) other.is_reserved = is_long();
  });
  if (!is_long()) return false;
  swept_at_ = waiter_.now();
  record.is_reserved = true;
  const bool is_stalled = (record.bits & has_token) == 0;
  stalled_sweeps_ += is_stalled ? 1 : 0;
  return is_stalled;
}

void Locks::unlock(std::uintptr_t address) {
  Record& record = records_[address];
  check_held(record, address, "unlock");
  if (free_if_undisturbed(record, address)) return glance();
  const Booked handing_over(messenger_.probe(), activity_of(address));
  update(address, [&](Record& unlocked) {
    unlocked.bits &= ~held;
    if (unlocked.uses == 1 && unlocked.missed) note_hand_over(waiter_.now() - unlocked.moved_at);
  });
}

// From a token's arrival to its first unlock, a node acquires and takes its misses.
void Locks::note_hand_over(Duration first_use) {
  const Duration cost = tuning_.lock_tenure + std::min(first_use, 4 * tuning_.lock_tenure);
  hand_over_ += (cost - hand_over_) / 8;
}

bool Locks::unlock_at_once(std::uintptr_t address) {
  Record* const record = records_.find(address);
  Thread& thread = waiter_.this_thread();
  const bool owes_glance = messenger_.nodes() > 1 && thread.glances.unlocks_left == 0;
  if (record == nullptr || record->holder.load(std::memory_order_relaxed) != &thread || owes_glance)
    return false;
  if (!free_if_undisturbed(*record, address)) {
    record->holder.store(&thread, std::memory_order_relaxed);
    return false;
  }
  if (thread.glances.unlocks_left != 0) --thread.glances.unlocks_left;
  return true;
}

bool Locks::free_if_undisturbed(Record& record, std::uintptr_t address) {
  record.holder.store(nullptr, std::memory_order_relaxed);
  if (messenger_.nodes() > 1)
    record.needed_release.store(messenger_.next_release(), std::memory_order_relaxed);
  std::uint64_t undisturbed = tag_of(address) | has_token | held;
  return record.bits.compare_exchange_strong(undisturbed, undisturbed & ~held,
                                             std::memory_order_release);
}

// A peer's request would otherwise have to wake a thread. To read the clock costs as much as a lock
// does, so a thread looks about once in this time, by a count of its unlocks.
void Locks::glance() {
  constexpr Duration interval = std::chrono::microseconds(2);
  constexpr unsigned longest_period = 63;
  if (messenger_.nodes() == 1) return;
  Thread::Glances& glances = waiter_.this_thread().glances;
  if (glances.unlocks_left != 0) return void(--glances.unlocks_left);
  const Duration now = waiter_.now();
  const Duration gap = now - std::exchange(glances.last, now);
  if (gap < interval / 2) glances.period = std::min(2 * glances.period + 1, longest_period);
  if (gap > 2 * interval) glances.period /= 2;
  glances.unlocks_left = glances.period;
  messenger_.fabric().glance();
}

void Locks::end_retiring(std::uintptr_t address, bool has_lost_token) {
  update(address, [&](Record& record) {
    invariant(!has_lost_token || !record.wanted, "no node waits for a token that is withdrawn");
    record.retiring = false;
    if (!has_lost_token) return;
    record.bits &= ~has_token;
    record.fresh = false;
  });
}

void Locks::check_held(std::uintptr_t address, std::string_view action) {
  check_held(records_[address], address, action);
}

void Locks::check_held(const Record& record, std::uintptr_t address,
                       std::string_view action) const {
  if (record.holder.load(std::memory_order_relaxed) != &waiter_.this_thread()) {
    fail_with("{} of lock {:#x}, which is not held by the caller", action, address);
  }
}

template <class Change>
void Locks::update(std::uintptr_t address, Change change) {
  if (change_record(address, change)) messenger_.fabric().flush();
}

/// Shuts the fast paths, makes the change, and then does whatever it has made possible. Returns
/// whether that issued an operation.
template <class Change>
bool Locks::change_record(std::uintptr_t address, Change change) {
  bool handed_over = false;
  bool sent = false;
  {
    std::unique_lock guard(mutex_);
    Record& record = records_[address];
    record.bits |= tag_of(address) | queued;
    change(record);
    if (record.retiring || record.leaving) return false;
    if ((record.bits & held) == 0 && record.wanted &&
        (record.first == nullptr || record.first->ticket >= record.quota)) {
      pass_token(record, address, guard);
      sent = true;
    }
    if ((record.bits & held) == 0 && record.first != nullptr) {
      if ((record.bits & has_token) != 0) {
        record.bits |= held;
        Place& place = *record.first;
        leave_line(record, place);
        // Pairs with the waiting thread's load. The place may be gone straight after.
        place.served.store(true, std::memory_order_release);
        handed_over = true;
      } else if (!std::exchange(record.requested, true)) {
        record.missed =
            record.moved_at != Duration::zero() && waiter_.now() - record.moved_at < hand_over_;
        if (record.missed && record.tenures_to_skip != 0) {
          --record.tenures_to_skip;
          record.missed = false;
        }
        queue_->request(address);
        sent = true;
      }
    }
    if (record.first == nullptr && !record.wanted && !record.fresh) record.bits &= ~queued;
  }
  if (handed_over) waiter_.wake();
  return sent;
}

// The release may take long, so the node's other locks must not wait for it.
void Locks::pass_token(Record& record, std::uintptr_t address, std::unique_lock<Mutex>& guard) {
  const Booked handing_over(messenger_.probe(), activity_of(address));
  const Span span(messenger_.probe(), Event::hand_over, address, index(record.wanted_by));
  const bool released = is_released(record);
  record.cost_a_release.store(!released, std::memory_order_relaxed);
  if (tuning_.fewer_releases && released) {
    releases_spared_.add();
  } else {
    record.leaving = true;
    guard.unlock();
    messenger_.release();
    guard.lock();
    record.leaving = false;
  }
  invariant((record.bits & (has_token | held)) == has_token, "only a free token leaves");
  Messenger::StampBuffer buffer;
  queue_->pass(address, record.wanted_by, messenger_.write_stamp(record.wanted_by, buffer));
  record.bits &= ~has_token;
  record.wanted = false;
  record.missed = record.is_reserved = false;
  if (tuning_.lock_tenure != Duration::zero()) record.moved_at = waiter_.now();
  transfers_.add();
}

void Locks::for_each_held(const std::function<void(std::uintptr_t, int)>& visit) const {
  records_.for_each(0, records_.places(), [&](std::uintptr_t address, const Record& record) {
    if (record.holder != nullptr) visit(address, record.holding_worker);
  });
}

}  // namespace edgedsm

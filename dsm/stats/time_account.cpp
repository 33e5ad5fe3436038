#include "stats/time_account.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "multiedge/lost_time.hpp"
#include "multiedge/virtual_time.hpp"
#include "stats/call_sites.hpp"
#include "stats/path_labels.hpp"

namespace edgedsm {
namespace {

// Initial-exec, or a thread's first use would call malloc, perhaps in the fault handler.
[[gnu::tls_model("initial-exec")]] constinit thread_local TimeAccount* own_account = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool waited_for_data = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::int64_t last_trap_ns = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local Absence::Key last_fault;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::int64_t phase_began_ns = 0;

SiteKind site_kind_of(Activity activity) {
  switch (activity) {
    case Activity::lock:
      return SiteKind::lock;
    case Activity::barrier:
      return SiteKind::barrier;
    case Activity::atomics:
      return SiteKind::atomics;
    case Activity::calls:
      return SiteKind::calls;
    case Activity::condition:
    case Activity::idle:
      return SiteKind::wait;
    case Activity::compute:
    case Activity::data:
    case Activity::protocol:
      break;
  }
  return SiteKind::data;
}

}  // namespace

// The call binds to the runtime's own wrapper, and so passes by that of virtual time.
std::int64_t host_clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

std::int64_t clock_ns(clockid_t clock) {
  const std::optional<std::chrono::nanoseconds> time = multiedge::virtual_time::read(clock);
  return time ? time->count() : host_clock_ns(clock);
}

void note_trap(std::int64_t ns) { last_trap_ns = ns; }

void note_fault(std::uintptr_t instruction, bool is_falsely_shared) {
  last_fault = {.kind = is_falsely_shared ? SiteKind::false_sharing : SiteKind::data,
                .site = site_of(instruction)};
}

void note_barrier(std::uintptr_t barrier, std::uint16_t parties, bool laden) {
  if (own_account == nullptr || own_account->reason().kind != SiteKind::barrier) return;
  Absence::Key& reason = own_account->reason();
  reason.barrier = barrier;
  reason.parties = parties;
  reason.laden = laden;
}

std::int64_t activity_began_ns() {
  return own_account != nullptr ? own_account->since_ns() : now_ns();
}

std::int64_t activity_ends_ns() {
  return own_account != nullptr ? own_account->begin_change() : now_ns();
}

bool take_data_wait() { return std::exchange(waited_for_data, false); }

void TimeAccount::attach() {
  if (own_sites_ == nullptr) {
    own_sites_ = std::make_unique<SiteTable>();
    sites_ = own_sites_.get();
  }
  own_account = this;
  change(Activity::compute, true);
  phase_began_ns = since_ns_;
}

void TimeAccount::detach() {
  change(Activity::compute, false);
  own_account = nullptr;
}

Activity TimeAccount::switch_to(Activity activity) {
  const Activity outer = activity_;
  change(activity, true);
  return outer;
}

std::int64_t TimeAccount::begin_change() {
  changes_.store(changes_ | 1, std::memory_order_release);
  return changing_at_ns_ = now_ns();
}

void TimeAccount::add(auto account, std::int64_t ns) {
  std::atomic<std::int64_t>& total = totals_[static_cast<std::size_t>(account)];
  total.store(total.load(std::memory_order_relaxed) + ns, std::memory_order_release);
}

void TimeAccount::book_computing(std::int64_t ns, std::int64_t trap_ns) {
  const auto move_to = [&](Loss loss, std::int64_t most_ns) {
    const std::int64_t moved_ns = std::min(ns, most_ns);
    add(loss, moved_ns);
    ns -= moved_ns;
    return moved_ns;
  };
  const multiedge::LostTime lost = multiedge::take_lost_time();
  move_to(Loss::serving, lost.serving.count());
  move_to(Loss::traps, trap_ns);
  unbooked_preemption_ns_ += lost.preempted.count();
  unbooked_preemption_ns_ -= move_to(Loss::preempted, unbooked_preemption_ns_);
  add(Activity::compute, ns);
}

void TimeAccount::follow_absence(Activity ended, Activity activity, std::int64_t now) {
  const Absence::Key fault = std::exchange(last_fault, {});
  if (ended == Activity::compute) {
    if (activity == Activity::compute) return;
    absence_ = {fault.kind != SiteKind::none
                    ? fault
                    : Absence::Key{.kind = site_kind_of(activity), .site = call_site()}};
    last_site_.store(absence_.key.site, std::memory_order_relaxed);
    return;
  }
  absence_.ns += now - since_ns_;
  if (ended == Activity::data || ended == Activity::protocol) absence_.data_ns += now - since_ns_;
  if (activity != Activity::compute) return;
  own_sites_->add(absence_, now);
  const Absence::Key& key = absence_.key;
  if (key.barrier == 0) return;
  const std::int64_t arrived_ns = now - absence_.ns;
  own_sites_->add(
      {.key = {.kind = SiteKind::phase, .parties = key.parties, .barrier = key.barrier},
       .ns = std::max<std::int64_t>(arrived_ns - std::exchange(phase_began_ns, now), 1)},
      arrived_ns);
}

void TimeAccount::change(Activity activity, bool running) {
  // Each store pairs with its load in `totals`, which so sees the odd count if it sees a change.
  constexpr auto release = std::memory_order_release;
  const Activity ended = activity_;
  const std::int64_t trap_ns = std::exchange(last_trap_ns, 0);
  if (multiedge::virtual_time::is_on()) label_activity(ended, activity, trap_ns);
  const std::uint64_t before = changes_;
  const std::int64_t now = before % 2 == 1 ? changing_at_ns_ : begin_change();
  if (running_ && ended == Activity::compute) {
    book_computing(now - since_ns_, trap_ns);
  } else {
    if (running_) add(ended, now - since_ns_);
    // What was lost in other activities stays in their accounts.
    if (activity == Activity::compute) multiedge::take_lost_time();
  }
  follow_absence(ended, activity, now);
  since_ns_.store(now, release);
  activity_.store(activity, release);
  running_.store(running, release);
  changes_.store((before | 1) + 1, release);
}

Times TimeAccount::totals(std::int64_t instant_ns) const {
  for (;; sched_yield()) {
    const std::uint64_t before = changes_;
    Times totals{};
    std::ranges::copy(totals_, totals.begin());
    const std::int64_t open_ns = running_ ? std::max<std::int64_t>(instant_ns - since_ns_, 0) : 0;
    totals[static_cast<std::size_t>(activity_.load())] += open_ns;
    if (before % 2 == 0 && changes_ == before) return totals;
  }
}

Activity enter_activity(Activity activity) {
  if (activity == Activity::data) waited_for_data = true;
  return own_account != nullptr ? own_account->switch_to(activity) : activity;
}

void resume_activity(Activity outer) {
  if (own_account != nullptr) own_account->switch_to(outer);
}

}  // namespace edgedsm

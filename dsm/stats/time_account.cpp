#include "stats/time_account.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace edgedsm {
namespace {

// Initial-exec, or a thread's first use would call malloc, perhaps in the fault handler.
[[gnu::tls_model("initial-exec")]] constinit thread_local TimeAccount* own_account = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool waited_for_data = false;

}  // namespace

std::int64_t clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

std::int64_t activity_began_ns() {
  return own_account != nullptr ? own_account->since_ns() : now_ns();
}

std::int64_t activity_ends_ns() {
  return own_account != nullptr ? own_account->begin_change() : now_ns();
}

bool take_data_wait() { return std::exchange(waited_for_data, false); }

void TimeAccount::attach() {
  own_account = this;
  change(Activity::compute, true);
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

void TimeAccount::change(Activity activity, bool running) {
  // Each store pairs with its load in `totals`, which so sees the odd count if it sees a change.
  constexpr auto release = std::memory_order_release;
  const std::uint64_t before = changes_;
  const std::int64_t now = before % 2 == 1 ? changing_at_ns_ : begin_change();
  std::atomic<std::int64_t>& total = totals_[static_cast<std::size_t>(activity_.load())];
  if (running_) total.store(total + now - since_ns_, release);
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

TimeAs::TimeAs(Activity activity) : outer_(enter_activity(activity)) {}
TimeAs::~TimeAs() { resume_activity(outer_); }

}  // namespace edgedsm

#include "stats/time_account.hpp"

#include <utility>

#include "stats/span.hpp"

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

bool take_data_wait() { return std::exchange(waited_for_data, false); }

void TimeAccount::attach() {
  const Span starting(Event::start);
  const std::scoped_lock lock(mutex_);
  own_account = this;
  running_ = true;
  activity_ = Activity::compute;
  since_ns_ = now_ns();
}

void TimeAccount::detach() {
  const Span finishing(Event::finish);
  switch_to(Activity::compute);
  const std::scoped_lock lock(mutex_);
  own_account = nullptr;
  running_ = false;
}

Activity TimeAccount::switch_to(Activity activity) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t now = now_ns();
  totals_[static_cast<std::size_t>(activity_)] += now - std::exchange(since_ns_, now);
  return std::exchange(activity_, activity);
}

Times TimeAccount::totals(std::int64_t instant_ns) const {
  const std::scoped_lock lock(mutex_);
  Times totals = totals_;
  if (running_ && instant_ns > since_ns_) {
    totals[static_cast<std::size_t>(activity_)] += instant_ns - since_ns_;
  }
  return totals;
}

TimeAs::TimeAs(Activity activity)
    : outer_(own_account != nullptr ? own_account->switch_to(activity) : activity) {
  if (activity == Activity::data) waited_for_data = true;
}

TimeAs::~TimeAs() {
  if (own_account != nullptr) own_account->switch_to(outer_);
}

}  // namespace edgedsm

// Sending signals, waiting for them, and timers. Node 0's kernel holds every pending signal.
#include <sys/signalfd.h>
#include <sys/time.h>

#include <cerrno>
#include <csignal>
#include <ctime>
#include <map>
#include <mutex>

#include "base/failure.hpp"
#include "core/signal_routes.hpp"
#include "edgedsm/edgedsm.h"
#include "io/carry.hpp"
#include "io/virtual_timers.hpp"
#include "linux/signals/masks.hpp"

namespace edgedsm::distribute {
namespace {

[[gnu::constructor]] void claim_timer_calls() { multiedge::virtual_time::relay_timer_calls(); }

int create_timer_here(clockid_t clock, sigevent* event, timer_t* timer) {
  return reinterpret_cast<decltype(&timer_create)>(next_or_virtual<"timer_create">())(clock, event,
                                                                                      timer);
}

struct Notification {
  void (*function)(sigval);
  sigval value;
};

/// On node 0. It is never freed, since a notification may begin after its timer has been deleted.
Notification* lasting_notification(const sigevent& event) {
  static auto& known = *new std::map<std::pair<void*, void*>, Notification*>;
  static std::mutex mutex;
  const Notification wanted{event.sigev_notify_function, event.sigev_value};
  const std::scoped_lock lock(mutex);
  Notification*& kept = known[{reinterpret_cast<void*>(wanted.function), wanted.value.sival_ptr}];
  if (kept == nullptr) kept = new (edsm_malloc(sizeof wanted)) Notification(wanted);
  return kept;
}

/// The C library calls this on a thread that blocks every signal and has no shared stack.
void notify_on_programs_thread(sigval notification) {
  change_mask(SIG_UNBLOCK, ~asynchronous_signals & ~set_of({32, 33}));
  const auto notify = [](void* given) {
    const Notification& own = *static_cast<Notification*>(given);
    change_mask(SIG_UNBLOCK, set_of({nudge_signal}));
    own.function(own.value);
  };
  detach_thread(start_thread(notify, notification.sival_ptr));
}

}  // namespace

}  // namespace edgedsm::distribute

using namespace edgedsm;
using namespace edgedsm::distribute;

extern "C" {

int raise(int signal) noexcept {
  const int worker = in_program() && !job_is_ending ? apparent_worker() : -1;
  if (worker < 0) return on_private_stack([signal] { return EDGEDSM_NEXT(raise)(signal); });
  const int error = signal_thread(worker, signal);
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

int timer_create(clockid_t clock, sigevent* event, timer_t* timer) noexcept {
  if (!in_program()) return create_timer_here(clock, event, timer);
  const bool has_event = event != nullptr;
  const sigevent given = has_event ? *event : sigevent{};
  if (this_node.number != 0 &&
      (clock == CLOCK_THREAD_CPUTIME_ID || (has_event && given.sigev_notify == SIGEV_THREAD_ID))) {
    fail("timer_create for one thread works on node 0 only: use a timer of the whole process");
  }
  timer_t made{};
  int result = 0;
  on_node_zero([&] {
    sigevent own = given;
    if (has_event && own.sigev_notify == SIGEV_THREAD) {
      own.sigev_value.sival_ptr = lasting_notification(own);
      own.sigev_notify_function = notify_on_programs_thread;
      own.sigev_notify_attributes = nullptr;
    }
    timer_t own_timer{};
    result = create_timer_here(clock, has_event ? &own : nullptr, &own_timer);
    made = own_timer;
  });
  if (result == 0) *timer = made;
  return result;
}

}  // extern "C"

#include "linux/signals/masks.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <string>

#include "base/failure.hpp"
#include "linux/next_symbol.hpp"
#include "linux/stacks.hpp"
#include "multiedge/virtual_time.hpp"

namespace edgedsm {
namespace {

/// `sigpending` cannot tell the thread's signals from those of the whole process.
SignalSet pending_for_own_thread() {
  std::ifstream status("/proc/thread-self/status");
  for (std::string word; status >> word;) {
    if (SignalSet pending = 0; word == "SigPnd:" && status >> std::hex >> pending) return pending;
  }
  fail("cannot read a thread's pending signals from /proc/thread-self/status");
}

}  // namespace

SignalSet change_mask(int how, SignalSet set) {
  return on_private_stack([how, set] {
    const SignalSet given = set;
    SignalSet earlier = 0;
    EDGEDSM_NEXT(syscall)(SYS_rt_sigprocmask, how, &given, &earlier, sizeof given);
    return earlier;
  });
}

void block_program_signals() {
  const int tick = multiedge::virtual_time::tick_signal();
  change_mask(SIG_BLOCK, asynchronous_signals & ~(tick != 0 ? set_of({tick}) : 0));
}

void drop_own_pending_signals() {
  SignalSet pending = 0;
  EDGEDSM_NEXT(syscall)(SYS_rt_sigpending, &pending, sizeof pending);
  while (pending != 0 && (pending &= pending_for_own_thread()) != 0) {
    const timespec no_time{};
    // The kernel takes from the thread's own queue first.
    EDGEDSM_NEXT(syscall)(SYS_rt_sigtimedwait, &pending, nullptr, &no_time, sizeof pending);
  }
}

}  // namespace edgedsm

// The C library's signal functions, as the program sees them: it can neither replace nor block
// the DSM's fault handler.
#include <cerrno>
#include <csignal>

#include "linux/next_symbol.hpp"
#include "linux/process.hpp"
#include "linux/signals/handler_relay.hpp"
#include "linux/signals/signals.hpp"
#include "linux/stacks.hpp"

namespace {

using edgedsm::process;
using edgedsm::Signals;

sighandler_t set_handler(int number, sighandler_t handler, unsigned flags) {
  struct sigaction action{};
  struct sigaction old{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

}  // namespace

extern "C" {

int sigaction(int number, const struct sigaction* action, struct sigaction* old) noexcept {
  if (edgedsm::in_program()) {
    return edgedsm::on_private_stack([=] { return sigaction(number, action, old); });
  }
  if (process.runtime == nullptr) return edgedsm::relayed_sigaction(number, action, old);
  if (Signals::owns(number)) {
    const edgedsm::Running running(edgedsm::Running::runtime);
    process.signals->exchange_action(number, action, old);
    return 0;
  }
  if (action == nullptr) return edgedsm::relayed_sigaction(number, action, old);
  struct sigaction allowed = *action;
  process.signals->keep_deliverable(allowed.sa_mask);
  return edgedsm::relayed_sigaction(number, &allowed, old);
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  return set_handler(number, handler, SA_RESTART);
}

// What `signal` means under -std=c11 and the like.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  if (edgedsm::in_program()) {
    return edgedsm::on_private_stack([=] { return pthread_sigmask(how, set, old); });
  }
  // The kernel gets copies, since the caller's sets may be in shared memory.
  sigset_t allowed;
  sigset_t earlier{};
  if (set != nullptr) allowed = *set;
  if (set != nullptr && how != SIG_UNBLOCK && process.runtime != nullptr) {
    process.signals->keep_deliverable(allowed);
  }
  const int error =
      EDGEDSM_NEXT(pthread_sigmask)(how, set != nullptr ? &allowed : nullptr, &earlier);
  if (set != nullptr && how != SIG_UNBLOCK) edgedsm::await_relayed_handlers();
  if (old != nullptr && error == 0) *old = earlier;
  return error;
}

int sigprocmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  const int error = pthread_sigmask(how, set, old);
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

}  // extern "C"

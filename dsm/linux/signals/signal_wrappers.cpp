// The C library's signal functions, as the program sees them: it can neither replace nor block
// the DSM's fault handler, and its actions hold on every node.
#include <cerrno>
#include <csetjmp>
#include <csignal>

#include "linux/next_symbol.hpp"
#include "linux/process.hpp"
#include "linux/signals/handler_call.hpp"
#include "linux/signals/signals.hpp"
#include "linux/stacks.hpp"
#include "linux/worker.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[noreturn]] void __longjmp_chk(jmp_buf, int) noexcept;

namespace {

using edgedsm::process;
using edgedsm::Running;

int result_of(int error) {
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

sighandler_t set_handler(int number, sighandler_t handler, unsigned flags) {
  struct sigaction action{};
  struct sigaction old{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

int change_one(int how, int number) {
  sigset_t set;
  sigemptyset(&set);
  return sigaddset(&set, number) == 0 ? sigprocmask(how, &set, nullptr) : -1;
}

[[noreturn]] void jump(void (*function)(jmp_buf, int), jmp_buf target, int value) {
  if (edgedsm::leave_handlers(target)) {
    if (edgedsm::relayed_recipient() != nullptr && !edgedsm::is_in_handler())
      edgedsm::hand_over_jump(target, value);
    // The checked jump takes a target on another stack for a dead frame.
    function = EDGEDSM_NEXT(longjmp);
  }
  if (target->__mask_was_saved == 0) function(target, value);
  // The C library would restore the mask unseen, and from a page that the kernel may find closed.
  __jmp_buf_tag copy = *target;
  copy.__mask_was_saved = 0;
  pthread_sigmask(SIG_SETMASK, &copy.__saved_mask, nullptr);
  function(&copy, value);
  __builtin_unreachable();
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

int sigaction(int number, const struct sigaction* action, struct sigaction* old) noexcept {
  if (process.runtime == nullptr) return EDGEDSM_NEXT(sigaction)(number, action, old);
  return result_of(edgedsm::on_private_stack(
      [=] { return process.signals->exchange_action(number, action, old); }));
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  return set_handler(number, handler, SA_RESTART);
}
sighandler_t bsd_signal(int number, sighandler_t handler) noexcept {
  return signal(number, handler);
}
// What `signal` means under -std=c11 and the like.
sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}
sighandler_t sysv_signal(int number, sighandler_t handler) noexcept {
  return __sysv_signal(number, handler);
}
int sigignore(int number) noexcept { return set_handler(number, SIG_IGN, 0) == SIG_ERR ? -1 : 0; }
int sighold(int number) noexcept { return change_one(SIG_BLOCK, number); }
int sigrelse(int number) noexcept { return change_one(SIG_UNBLOCK, number); }

int siginterrupt(int number, int interrupts) noexcept {
  struct sigaction action{};
  if (sigaction(number, nullptr, &action) != 0) return -1;
  action.sa_flags = interrupts != 0 ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
  return sigaction(number, &action, nullptr);
}

int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  if (process.runtime == nullptr) return EDGEDSM_NEXT(pthread_sigmask)(how, set, old);
  if (set != nullptr && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return EINVAL;
  edgedsm::SignalSet given = set != nullptr ? edgedsm::set_of(*set) : 0;
  if (how != SIG_UNBLOCK) given = process.signals->blockable(given);
  const bool is_programs =
      set != nullptr && edgedsm::this_worker != nullptr && Running::now() == Running::program;
  if (is_programs && how != SIG_UNBLOCK)
    edgedsm::on_private_stack([given] { process.signals->note_blocked(given); });
  const edgedsm::SignalSet earlier = edgedsm::change_mask(set != nullptr ? how : SIG_BLOCK, given);
  if (is_programs && process.extension != nullptr) process.extension->mask_changed();
  if (old != nullptr) *old = edgedsm::sigset_of(earlier);
  return 0;
}

int sigprocmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return result_of(pthread_sigmask(how, set, old));
}

int sigaltstack(const stack_t* stack, stack_t* old) noexcept {
  return edgedsm::in_program() ? edgedsm::exchange_alternate_stack(stack, old)
                               : EDGEDSM_NEXT(sigaltstack)(stack, old);
}

void longjmp(jmp_buf target, int value) noexcept { jump(EDGEDSM_NEXT(longjmp), target, value); }
void _longjmp(jmp_buf target, int value) noexcept { longjmp(target, value); }
void siglongjmp(sigjmp_buf target, int value) noexcept { longjmp(target, value); }
void __longjmp_chk(jmp_buf target, int value) noexcept {
  jump(EDGEDSM_NEXT(__longjmp_chk), target, value);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

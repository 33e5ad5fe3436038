#include "linux/signals/handler_call.hpp"

#include <ucontext.h>

#include <cerrno>
#include <cfenv>
#include <optional>

#include "linux/next_symbol.hpp"
#include "linux/process.hpp"
#include "linux/signals/instruction.hpp"
#include "linux/signals/signals.hpp"
#include "linux/stacks.hpp"
#include "linux/worker.hpp"

namespace edgedsm {
namespace {

/// Below its stack pointer, x86-64 code may keep 128 bytes. This also leaves room for the frames
/// of a change of stacks.
constexpr std::uintptr_t margin_bytes = 1024;

/// A handler that is running, and what its thread must get back when it ends or jumps out.
struct Handling {
  Handling* outer;
  SignalSet held;
  StackEnds ends;
  /// Set while the upper part of the `SignalStack` holds this signal's frame.
  std::optional<stack_t> signal_stack{};
  /// The handler's frames lie below this.
  std::uintptr_t top = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Handling* handling = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local stack_t alternate{.ss_flags = SS_DISABLE};

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

std::byte* below(std::uintptr_t address) {
  return reinterpret_cast<std::byte*>((address - margin_bytes) & ~std::uintptr_t{15});
}

[[gnu::noinline]] std::uintptr_t end_of_callers_frame() {
  return number_of(__builtin_frame_address(0));
}

bool holds(const stack_t& stack, std::uintptr_t address) {
  return address - number_of(stack.ss_sp) < stack.ss_size;
}

void end(const Handling& ended) {
  handling = ended.outer;
  this_recipient.held = ended.held;
  stack_ends = ended.ends;
}

template <class Body>
void call_at(std::byte* top, void (*change)(std::byte*, StackBody, void*), const Body& body) {
  change(top, [](void* given) { (*static_cast<const Body*>(given))(); }, const_cast<Body*>(&body));
}

/// Where the handler's frames can begin. Null if it has to stay on the stack that the caller is on.
std::byte* shared_top(const Delivery& delivery, const void* context) {
  if (stack_ends.of_private == nullptr) return nullptr;
  std::uintptr_t end = number_of(stack_ends.of_shared);
  if (context != nullptr) {
    const std::uintptr_t interrupted = stack_pointer_of(context);
    if (SignalStack::holds(reinterpret_cast<void*>(interrupted))) return nullptr;
    if (shared_stacks.holds(interrupted)) end = interrupted;
  }
  const stack_t& other = of_interrupted_thread(alternate);
  if (delivery.wants_alternate_stack && shared_stacks.holds(number_of(other.ss_sp)) &&
      !holds(other, end) && !holds(other, number_of(of_interrupted_thread(stack_ends).of_shared))) {
    return below(number_of(other.ss_sp) + other.ss_size + margin_bytes);
  }
  const bool overflows = delivery.info.si_signo == SIGSEGV || delivery.info.si_signo == SIGBUS;
  if (overflows && process.extension->overflowed_stack(delivery.info.si_addr) != 0) return nullptr;
  return below(end);
}

/// From the `SignalStack`, by way of the private stack: the kernel lets no thread change the stack
/// that it is on, and the first touch of the shared one may fault.
void leave_signal_stack(Handling& frame, const void* context, const auto& body) {
  const std::uintptr_t interrupted = stack_pointer_of(context);
  // Another signal may find the thread on its private stack, before or after this one's handler.
  if (shared_stacks.holds(interrupted)) stack_ends.of_shared = below(interrupted);
  const std::byte* const unused = below(end_of_callers_frame());
  call_at(shared_stacks.holds(interrupted) ? stack_ends.of_private : below(interrupted),
          call_on_stack, [&] {
            // The kernel undoes this when its own handler returns.
            stack_t rest =
                frame.signal_stack.emplace(static_cast<const ucontext_t*>(context)->uc_stack);
            frame.signal_stack->ss_flags = rest.ss_flags = 0;
            rest.ss_size = number_of(unused) - number_of(rest.ss_sp);
            if (EDGEDSM_NEXT(sigaltstack)(&rest, nullptr) != 0)
              fail("signal handlers are nested too deeply");
            body();
          });
}

}  // namespace

void call_handler(Delivery delivery, void* context) {
  if (context == nullptr && in_program())
    return on_private_stack([&] { call_handler(delivery, nullptr); });
  // Virtual time's tick too, whose frame could land on this one while the stacks change.
  const SignalSet outer_mask = change_mask(SIG_BLOCK, asynchronous_signals);
  ucontext_t own_context{};
  std::fenv_t environment{};
  if (context == nullptr) {
    getcontext(&own_context);
    own_context.uc_sigmask = sigset_of(outer_mask);
    std::fegetenv(&environment);
    std::fesetenv(FE_DFL_ENV);
  }
  auto* const shown = context != nullptr ? static_cast<ucontext_t*>(context) : &own_context;
  const SignalSet mask = set_of(shown->uc_sigmask);

  Handling frame{handling, this_recipient.held, stack_ends};
  handling = &frame;
  this_recipient.held |= delivery.blocks;
  const auto run = [&] {
    frame.top = number_of(__builtin_frame_address(0));
    if (delivery.needs_acquire) process.extension->acquire_for_handler();
    delivery.handler(delivery.info.si_signo, &delivery.info, shown);
    // It may have come in the middle of a check, and has filled the ranges with its own addresses.
    if (this_worker != nullptr) this_worker->empty_checked_ranges();
    if (delivery.interrupts) ++of_interrupted_thread(this_recipient).interruptions;
  };
  std::byte* const top = shared_top(delivery, context);
  const auto run_masked = [&] {
    change_mask(SIG_SETMASK, process.signals->blockable(mask | delivery.blocks));
    top != nullptr ? call_at(top, call_on_shared_stack, run) : run();
    // The handler's calls have told node 0 of its mask.
    change_mask(SIG_SETMASK, mask);
    if (top != nullptr) process.extension->mask_changed();
    change_mask(SIG_BLOCK, asynchronous_signals);
  };
  top != nullptr&& context != nullptr ? leave_signal_stack(frame, context, run_masked)
                                      : run_masked();
  end(frame);
  if (context == nullptr) std::fesetenv(&environment);
  change_mask(SIG_SETMASK, outer_mask);
}

bool leave_handlers(const __jmp_buf_tag* target) {
  if (handling == nullptr) return false;
  const std::uintptr_t goal = stack_pointer_of(*target);
  std::uintptr_t bottom = number_of(__builtin_frame_address(0));
  const Handling* outermost = nullptr;
  const stack_t* signal_stack = nullptr;
  for (const Handling* each = handling; each != nullptr && (goal < bottom || goal > each->top);
       each = each->outer) {
    outermost = each;
    bottom = each->top;
    if (each->signal_stack) signal_stack = &*each->signal_stack;
  }
  if (outermost == nullptr) return false;
  // Until the jump, nothing may land on the records that lie on the private and signal stacks.
  const SignalSet mask = change_mask(SIG_BLOCK, asynchronous_signals);
  end(*outermost);
  if (signal_stack != nullptr) EDGEDSM_NEXT(sigaltstack)(signal_stack, nullptr);
  change_mask(SIG_SETMASK, mask);
  return true;
}

bool is_in_handler() { return handling != nullptr; }

int exchange_alternate_stack(const stack_t* stack, stack_t* old) {
  stack_t earlier = alternate;
  const bool in_use = holds(alternate, number_of(__builtin_frame_address(0)));
  if (in_use) earlier.ss_flags = SS_ONSTACK;
  if (stack != nullptr) {
    constexpr std::size_t kernels_least_bytes = 2048;
    const bool disables = (stack->ss_flags & SS_DISABLE) != 0;
    if (in_use || (!disables && stack->ss_size < kernels_least_bytes)) {
      errno = in_use ? EPERM : ENOMEM;
      return -1;
    }
    disables ? forget_alternate_stack() : void(alternate = *stack);
  }
  if (old != nullptr) *old = earlier;
  return 0;
}

void forget_alternate_stack() { alternate = {.ss_flags = SS_DISABLE}; }

}  // namespace edgedsm

// Runs one of the program's signal handlers as the kernel would, but on the thread's shared stack.
//
// The kernel cannot write a signal's frame to a protected page, so under `--distribute` it uses the
// thread's `SignalStack`. The handler must not stay there: only code on a shared stack counts as
// the program's, whose blocks are shared and whose calls go to node 0.
#pragma once

#include <csetjmp>
#include <csignal>

#include "linux/signals/handler_relay.hpp"

namespace edgedsm {

/// `context` is the kernel's, or null if the caller is in no signal handler.
void call_handler(Delivery delivery, void* context);

/// Undoes what `call_handler` has arranged for the handlers that a jump to `target` leaves, and
/// returns whether there were any.
bool leave_handlers(const __jmp_buf_tag* target);
bool is_in_handler();

/// The program's `sigaltstack` under `--distribute`. The kernel goes on using the runtime's stack.
int exchange_alternate_stack(const stack_t* stack, stack_t* old);
void forget_alternate_stack();

}  // namespace edgedsm

// Starting a thread that takes none of the program's signals.
#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace multiedge {

/// A new thread inherits its creator's mask, so start it while this lives. Faults stay unblocked: a
/// blocked one kills the process without running its handler.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
    ::pthread_sigmask(SIG_SETMASK, &blocked, &before_);
  }
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

}  // namespace multiedge

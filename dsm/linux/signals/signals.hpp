// Signals: faults on shared pages, the program's own crashes, and the handlers that it installs.
#pragma once

#include <array>
#include <atomic>
#include <csignal>

#include "net/messenger.hpp"

namespace edgedsm {

/// The runtime owns the signals of a crash, and keeps the program's actions for them, the same on
/// every node. What is not the DSM's own fault is reported, and then handed to that action.
class Signals {
 public:
  enum class Attempt : std::uint8_t { read, write, execute, unknown };
  /// Returns false if the fault is not the DSM's.
  using Resolver = std::function<bool(const void* address, Attempt attempt)>;

  Signals(Messenger& messenger, Resolver resolve_fault);

  /// Takes over the signals. `dsm_signal` is the one that the protection back end raises.
  void install(int dsm_signal);

  static bool owns(int signal);
  /// The program's `sigaction`, for a signal that the runtime owns.
  void exchange_action(int signal, const struct sigaction* action, struct sigaction* old);
  /// Blocking the DSM's signal would make the kernel kill the node at its next miss.
  void keep_deliverable(sigset_t& blocked) const;

 private:
  static constexpr std::array crash_signals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

  static void handle(int signal, siginfo_t* info, void* context);
  void crash(int signal, siginfo_t* info, void* context);

  Messenger& messenger_;
  Resolver resolve_fault_;
  int dsm_signal_ = 0;
  std::array<struct sigaction, NSIG> actions_{};
  std::atomic<bool> reported_{false};
};

/// Room for the calling thread to handle the overflow of its own stack.
class SignalStack {
 public:
  SignalStack();
  ~SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

 private:
  Reservation room_{std::size_t{1} << 20};
};

/// The program's signals are for its workers, not for the runtime's threads. Gives the old mask.
sigset_t block_program_signals();
void unblock_program_signals();
void unblock_signal(int signal);

}  // namespace edgedsm

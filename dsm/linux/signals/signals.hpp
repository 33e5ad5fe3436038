// Signals: faults on shared pages, the program's own crashes, and the actions that it sets.
#pragma once

#include <array>
#include <atomic>
#include <csignal>

#include "linux/signals/handler_relay.hpp"
#include "linux/signals/masks.hpp"
#include "net/messenger.hpp"

namespace edgedsm {

/// Keeps the program's actions, the same on every node. The runtime owns the signals of a crash:
/// what is not the DSM's own fault is reported, and then handed to the program's action.
///
/// To the outside, the program is node 0's process. A scheduler signals every node's process, so
/// the other nodes drop what comes from outside if the program has ever taken that signal.
class Signals {
 public:
  enum class Attempt : std::uint8_t { read, write, execute, unknown };
  /// Returns false if the fault is not the DSM's.
  using Resolver = std::function<bool(const void* address, Attempt attempt)>;

  Signals(Messenger& messenger, Resolver resolve_fault);

  /// Takes over the signals. `dsm_signal` is the one that the protection back end raises.
  void install(int dsm_signal);
  /// Gives the runtime a signal for as long as the program leaves it at its default action.
  void handle_by_default(int signal, void (*handler)(int));
  /// The other nodes can be told of changes from `begin` until `end`.
  void begin() { connected_ = true; }
  void end() { connected_ = false; }

  /// The program's `sigaction`. Returns an error's number, or zero.
  int exchange_action(int signal, const struct sigaction* action, struct sigaction* old);
  /// A program that blocks a signal may mean to wait for it.
  void note_blocked(SignalSet blocked);
  SignalSet taken() const { return taken_; }
  /// Blocking the DSM's signal would make the kernel kill the node at its next miss.
  SignalSet blockable(SignalSet wanted) const;

 private:
  struct Change;
  static constexpr std::array owned{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, nudge_signal};

  static void handle(int signal, siginfo_t* info, void* context);
  void crash(int signal, siginfo_t* info, void* context);
  static void handle_other(int signal, siginfo_t* info, void* context);
  /// Uses up an action that has SA_RESETHAND.
  Delivery delivery_of(const siginfo_t& info, const struct sigaction& action);
  void announce(const Change& change);
  void apply(const Change& change);
  void tell_kernel(int signal) const;

  Messenger& messenger_;
  Resolver resolve_fault_;
  int dsm_signal_ = 0;
  std::atomic<bool> connected_{false};
  std::array<struct sigaction, NSIG> actions_{};
  std::array<void (*)(int), NSIG> default_handlers_{};
  /// Those that the program has ever handled, ignored or blocked.
  std::atomic<SignalSet> taken_{0};
  std::atomic<bool> reported_{false};
};

/// Gives the signal its default action in this process alone, and raises it.
void die_of(int signal);

/// Room for the calling thread to handle the overflow of its own stack.
class SignalStack {
 public:
  SignalStack();
  ~SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

  /// Whether the address is in the calling thread's.
  static bool holds(const void* address);

 private:
  Reservation room_{std::size_t{1} << 20};
};

}  // namespace edgedsm

// Sets of signals as words, and the calling thread's mask as the kernel has it.
#pragma once

#include <csignal>
#include <cstdint>
#include <cstring>
#include <initializer_list>

namespace edgedsm {

/// Signal n is bit n - 1, as in the kernel.
using SignalSet = std::uint64_t;

constexpr SignalSet set_of(std::initializer_list<int> signals) {
  SignalSet set = 0;
  for (const int signal : signals) set |= SignalSet{1} << (signal - 1);
  return set;
}
constexpr bool contains(SignalSet set, int signal) { return (set & set_of({signal})) != 0; }

inline SignalSet set_of(const sigset_t& signals) {
  SignalSet set = 0;
  std::memcpy(&set, &signals, sizeof set);
  return set;
}
inline sigset_t sigset_of(SignalSet set) {
  sigset_t signals{};
  std::memcpy(&signals, &set, sizeof set);
  return signals;
}

/// Makes a thread look for signals that others have queued for it. Linux never raises this one.
inline constexpr int nudge_signal = SIGSTKFLT;
/// All but those that a thread raises by what it executes, and the two that the C library keeps.
inline constexpr SignalSet asynchronous_signals =
    ~set_of({SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS, 32, 33});

/// The bare system call, from either stack. Returns the earlier mask.
SignalSet change_mask(int how, SignalSet set);
inline SignalSet own_mask() { return change_mask(SIG_BLOCK, 0); }
/// The program's signals are for its own threads, not for the runtime's.
void block_program_signals();
inline void unblock_signal(int signal) { change_mask(SIG_UNBLOCK, set_of({signal})); }

/// For a thread that blocks the program's signals: discards those that were sent to it alone.
void drop_own_pending_signals();

}  // namespace edgedsm

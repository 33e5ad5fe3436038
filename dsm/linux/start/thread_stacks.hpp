// The stacks of `main` and of the threads that a node starts.
#pragma once

#include <csignal>
#include <cstddef>

namespace edgedsm {

/// Sizes the stacks of threads that start from now on, by `ulimit -s`. `room_bytes` is how much
/// address space the process may take in all, and `threads` how many are likely to start. Returns
/// the addresses that each of them takes.
std::size_t size_thread_stacks(std::size_t room_bytes, std::size_t threads);

/// Notes where the calling thread's stack lies, for `overflowed_stack_bytes`.
void note_own_stack();
/// For the handler of SIGSEGV: the size of the calling thread's stack if the signal is for running
/// over its end, and otherwise zero.
std::size_t overflowed_stack_bytes(const siginfo_t& info, const void* context);

}  // namespace edgedsm

// The steps with which a thread that `pthread_create` made comes to its end.
#pragma once

namespace edgedsm::distribute {

/// Returns what `body` returns, or what it gives to `pthread_exit`.
void* run_until_exit(void* (*body)(void*), void* argument);
/// For `pthread_exit` in `main`, once its stack has been unwound: waits for the other threads.
[[noreturn]] void outlast_other_threads();

/// From now on the calling thread's thread-locals are destroyed by `run_destructors`, and not when
/// the worker that runs it ends.
void collect_destructors();
/// Those of thread-locals, and then those of keys.
void run_destructors();

}  // namespace edgedsm::distribute

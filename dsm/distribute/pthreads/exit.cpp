// `pthread_exit`: unwinds the stack, and runs destructors and cleanup handlers on the way.
//
// C++ and C with -fexceptions leave their cleanups to the unwinder. In plain C,
// `pthread_cleanup_push` registers a jump buffer: a jump there runs the handler, which then calls
// `__pthread_unwind_next`.
#include <pthread.h>
#include <unwind.h>

#include <csetjmp>

#include "base/failure.hpp"
#include "core/core.hpp"
#include "edgedsm/edgedsm.h"
#include "linux/next_symbol.hpp"
#include "pthreads/thread_end.hpp"

namespace edgedsm::distribute {
namespace {

/// The C library's `__pthread_unwind_buf_t`, with our use of its spare words.
struct Cleanup {
  __jmp_buf registers;
  int mask_was_saved;
  Cleanup* outer;
};
static_assert(sizeof(Cleanup) <= sizeof(__pthread_unwind_buf_t));

struct Exiting {
  Cleanup* innermost = nullptr;
  /// Null in `main`.
  std::jmp_buf* start = nullptr;
  void* result = nullptr;
  _Unwind_Exception exception{};
};
constinit thread_local Exiting exiting;

_Unwind_Reason_Code at_each_frame(int /*version*/, _Unwind_Action actions,
                                  _Unwind_Exception_Class /*kind*/,
                                  _Unwind_Exception* /*exception*/, _Unwind_Context* frame,
                                  void* /*argument*/) {
  const bool at_end = (actions & _UA_END_OF_STACK) != 0;
  const auto has_passed = [&](const void* buffer) {
    return buffer != nullptr &&
           (at_end || _Unwind_GetCFA(frame) > reinterpret_cast<std::uintptr_t>(buffer));
  };
  if (has_passed(exiting.innermost)) {
    Cleanup* const cleanup = std::exchange(exiting.innermost, exiting.innermost->outer);
    _longjmp(reinterpret_cast<__jmp_buf_tag*>(cleanup), 1);
  }
  if (has_passed(exiting.start)) _longjmp(*exiting.start, 1);
  // The frames above `main` are the runtime's, on its private stack.
  if (at_end || !is_shared(reinterpret_cast<void*>(_Unwind_GetCFA(frame)))) outlast_other_threads();
  return _URC_NO_REASON;
}

[[noreturn]] void unwind_thread() {
  exiting.exception = {};
  exiting.exception.exception_cleanup = [](_Unwind_Reason_Code, _Unwind_Exception*) {
    fail("a `catch (...)` has stopped pthread_exit: it must throw again");
  };
  _Unwind_ForcedUnwind(&exiting.exception, at_each_frame, nullptr);
  fail("pthread_exit cannot unwind the thread's stack");
}

}  // namespace

void* run_until_exit(void* (*body)(void*), void* argument) {
  std::jmp_buf start;
  exiting = {.start = &start};
  if (_setjmp(start) == 0) exiting.result = body(argument);
  exiting.start = nullptr;
  return exiting.result;
}

}  // namespace edgedsm::distribute

using namespace edgedsm;
using namespace edgedsm::distribute;

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void pthread_exit(void* result) {
  if (!in_program()) EDGEDSM_NEXT(pthread_exit)(result);
  if (exiting.start == nullptr && edsm_worker() != 0)
    edgedsm::fail("pthread_exit in a thread that pthread_create did not make");
  exiting.result = result;
  unwind_thread();
}

// <pthread.h> declares these three for C only.
void __pthread_register_cancel(Cleanup* cleanup) {
  if (!is_shared(cleanup)) return EDGEDSM_NEXT(__pthread_register_cancel)(cleanup);
  cleanup->outer = std::exchange(exiting.innermost, cleanup);
}
void __pthread_unregister_cancel(Cleanup* cleanup) {
  if (!is_shared(cleanup)) return EDGEDSM_NEXT(__pthread_unregister_cancel)(cleanup);
  exiting.innermost = cleanup->outer;
}
void __pthread_unwind_next(Cleanup* cleanup) {
  if (!is_shared(cleanup)) EDGEDSM_NEXT(__pthread_unwind_next)(cleanup);
  unwind_thread();
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

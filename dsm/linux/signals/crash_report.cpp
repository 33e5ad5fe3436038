#include "linux/signals/crash_report.hpp"

#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>

#include "base/failure.hpp"
#include "linux/next_symbol.hpp"
#include "linux/process.hpp"
#include "linux/signals/instruction.hpp"
#include "linux/start/thread_stacks.hpp"
#include "linux/worker.hpp"

namespace edgedsm {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local std::jmp_buf* after_backtrace = nullptr;

using Frames = std::array<void*, 64>;

[[gnu::noinline]] void trace(Frames& frames, void* context, bool at_no_code) {
  std::jmp_buf after;
  after_backtrace = &after;
  if (_setjmp(after) == 0) {
    // The unwinder reads the code that it has no table for, so it must start from the caller.
    if (at_no_code) return_to_caller(context);
    backtrace(frames.data(), static_cast<int>(frames.size()));
  }
  after_backtrace = nullptr;
}

void print_backtrace(const siginfo_t& info, void* context) {
  mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
  const mcontext_t as_found = registers;
  Frames frames{};
  trace(frames, context,
        info.si_signo != SIGILL && info.si_signo != SIGFPE && info.si_code > 0 &&
            reinterpret_cast<std::uintptr_t>(info.si_addr) == instruction_of(context));
  registers = as_found;
  const auto count = std::ranges::find(frames, nullptr) - frames.begin();
  backtrace_symbols_fd(frames.data(), static_cast<int>(count), STDERR_FILENO);
}

}  // namespace

void prepare_crash_reports() {
  void* frame = nullptr;
  backtrace(&frame, 1);
}

void report_crash(const siginfo_t& info, void* context) {
  const int signal = info.si_signo;
  const int worker = this_worker != nullptr ? this_worker->id : -1;
  const auto* name = sigabbrev_np(signal);
  const std::size_t shared_bytes =
      process.extension != nullptr ? process.extension->overflowed_stack(info.si_addr) : 0;
  const std::size_t own_bytes = signal == SIGSEGV ? overflowed_stack_bytes(info, context) : 0;
  if (info.si_code > 0 && (shared_bytes != 0 || own_bytes != 0)) {
    say("stack overflow in worker {}, whose stack has {} KiB: raise `ulimit -s`{}; backtrace:",
        worker, (shared_bytes != 0 ? shared_bytes : own_bytes) >> 10,
        shared_bytes != 0 ? " or OMP_STACKSIZE" : "");
  } else if (info.si_code <= 0) {
    say("SIG{} ({}) in worker {}; backtrace:", name, sigdescr_np(signal), worker);
  } else {
    say("SIG{} ({}) at address {} in worker {}; backtrace:", name, sigdescr_np(signal),
        info.si_addr, worker);
  }
  print_backtrace(info, context);
}

void end_crashed_backtrace() {
  if (after_backtrace != nullptr) EDGEDSM_NEXT(_longjmp)(*after_backtrace, 1);
}

}  // namespace edgedsm

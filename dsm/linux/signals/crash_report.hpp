// Says how the program has crashed.
#pragma once

#include <csignal>

namespace edgedsm {

/// Loads what a backtrace needs, which a signal handler must not do.
void prepare_crash_reports();
/// Prints the cause and a backtrace.
void report_crash(const siginfo_t& info, void* context);
/// For every crash: does not return if it is a backtrace's own, on a damaged stack.
void end_crashed_backtrace();

}  // namespace edgedsm

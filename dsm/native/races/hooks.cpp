// Linked into the program itself: the sanitizer's own versions would win over a library's.
#include "sanitizer.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

// The longest history keeps the line of an earlier access. Only races decide the exit status.
const char* __tsan_default_options() {
  return "history_size=7:atexit_sleep_ms=0:detect_deadlocks=0:report_thread_leaks=0:"
         "report_signal_unsafe=0:report_destroy_locked=0:allocator_may_return_null=1";
}

// libgomp allocates, copies and frees under locks that the sanitizer cannot see.
const char* __tsan_default_suppressions() { return "called_from_lib:libgomp.so.1\n"; }

void __tsan_on_report(void* report) { edgedsm_race_headline(report); }
}
// NOLINTEND(bugprone-reserved-identifier)

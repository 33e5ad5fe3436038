// The part of ThreadSanitizer's interface that we use. GCC installs no header for most of it.
#pragma once

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void __tsan_acquire(void* address);
void __tsan_release(void* address);

int __tsan_get_report_data(void* report, const char** description, int* count, int* stacks,
                           int* accesses, int* locations, int* mutexes, int* threads,
                           int* unique_threads, void** sleep_trace, std::size_t trace_size);
int __tsan_get_report_mop(void* report, std::size_t index, int* thread, void** address, int* bytes,
                          int* writes, int* atomic, void** trace, std::size_t trace_size);
int __tsan_get_report_loc(void* report, std::size_t index, const char** type, void** address,
                          std::uintptr_t* start, std::size_t* bytes, int* thread, int* descriptor,
                          int* suppressable, void** trace, std::size_t trace_size);
int __tsan_get_report_thread(void* report, std::size_t index, int* thread, std::uint64_t* system_id,
                             int* running, const char** name, int* parent, void** trace,
                             std::size_t trace_size);

/// Writes a string for each inlined frame, the innermost first, and then an empty one.
void __sanitizer_symbolize_pc(void* after_call, const char* format, char* text, std::size_t bytes);
void __sanitizer_symbolize_global(void* address, const char* format, char* text, std::size_t bytes);

/// Ours: follows each of the sanitizer's reports with a line in the program's own terms.
void edgedsm_race_headline(void* report);
}
// NOLINTEND(bugprone-reserved-identifier)

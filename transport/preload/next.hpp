// What the wrappers have in common. Each stands in front of the DSM's wrapper or the C library.
#pragma once

#include "multiedge/next_symbol.hpp"
#include "virtual/thread_clock.hpp"

namespace multiedge::virtual_time {

inline Time time_of(const timespec& time) {
  // Programs say "for ever" with the largest number, which must not overflow.
  constexpr std::chrono::seconds longest = std::chrono::years(200);
  return std::min(std::chrono::seconds(time.tv_sec), longest) + Time(time.tv_nsec);
}
inline timespec timespec_of(Time time) { return {time / 1s, (time % 1s).count()}; }
inline timeval timeval_of(Time time) { return {time / 1s, time % 1s / 1us}; }
inline bool is_wall_clock(clockid_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME ||
         clock == CLOCK_TAI;
}
inline bool is_valid(const timespec& time) {
  return time.tv_sec >= 0 && time.tv_nsec >= 0 && Time(time.tv_nsec) < 1s;
}

/// It is looked up when the library is loaded, since signal handlers use it.
template <SymbolName name>
[[gnu::visibility("hidden")]] inline void* const c_library_function = find_in_c_library(name.text);

}  // namespace multiedge::virtual_time

/// The C library's own version of a function, past the DSM's wrappers too.
#define MULTIEDGE_HOST(name) \
  (reinterpret_cast<decltype(&::name)>(multiedge::virtual_time::c_library_function<#name>))

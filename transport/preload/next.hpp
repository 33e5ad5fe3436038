// The definition that a wrapper stands in front of: the DSM's own wrapper, or the C library's.
#pragma once

#include <dlfcn.h>

#include <atomic>

#include "virtual/thread_clock.hpp"

namespace multiedge::virtual_time {

template <std::size_t size>
struct FunctionName {
  constexpr FunctionName(const char (&name)[size]) { std::copy_n(name, size, text); }
  char text[size]{};
};

/// Looked up when the library is loaded, since a signal handler must not call dlsym; or at its
/// first use, if another library's constructor comes before that.
template <FunctionName name>
class [[gnu::visibility("hidden")]] NextFunction {
 public:
  static void* get() {
    static_cast<void>(at_load_);  // a template's variable exists only if it is used
    void* const known = address_.load(std::memory_order_relaxed);
    return known != nullptr ? known : look_up();
  }

 private:
  static void* look_up() {
    // Before glibc 2.36, dlsym finds the oldest version of the functions on conditions.
    const bool versioned = std::string_view(name.text).starts_with("pthread_cond_");
    void* const newer = versioned ? dlvsym(RTLD_NEXT, name.text, "GLIBC_2.3.2") : nullptr;
    return address_ = newer != nullptr ? newer : dlsym(RTLD_NEXT, name.text);
  }

  static inline constinit std::atomic<void*> address_{nullptr};
  static inline void* const at_load_ = look_up();
};

inline Time time_of(const timespec& time) {
  // Programs say "for ever" with the largest number, which must not overflow.
  constexpr std::chrono::seconds longest = std::chrono::years(200);
  return std::min(std::chrono::seconds(time.tv_sec), longest) + Time(time.tv_nsec);
}
inline timespec timespec_of(Time time) { return {time / 1s, (time % 1s).count()}; }
inline bool is_valid(const timespec& time) {
  return time.tv_sec >= 0 && time.tv_nsec >= 0 && Time(time.tv_nsec) < 1s;
}

}  // namespace multiedge::virtual_time

#define MULTIEDGE_NEXT(name) \
  (reinterpret_cast<decltype(&::name)>(multiedge::virtual_time::NextFunction<#name>::get()))

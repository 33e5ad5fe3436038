// The C library's own version of a function that the runtime stands in for.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cstddef>
#include <string_view>

namespace edgedsm {

template <std::size_t size>
struct SymbolName {
  constexpr SymbolName(const char (&name)[size]) {
    for (std::size_t at = 0; at < size; ++at) text[at] = name[at];
  }
  char text[size]{};
};

/// Looked up when the runtime is loaded, since a signal handler must not call dlsym; or at its
/// first use, if another library's constructor comes before that.
template <SymbolName name>
class [[gnu::visibility("hidden")]] NextSymbol {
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

}  // namespace edgedsm

#define EDGEDSM_NEXT(name) (reinterpret_cast<decltype(&::name)>(edgedsm::NextSymbol<#name>::get()))

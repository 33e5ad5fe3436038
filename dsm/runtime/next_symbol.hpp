// The C library's own version of a function that the runtime stands in for.
#pragma once

#include <dlfcn.h>

namespace edgedsm {

template <class Function>
Function* next_symbol(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace edgedsm

/// Looked up once for each place that uses it.
#define EDGEDSM_NEXT(name)                                                   \
  ([] {                                                                      \
    static auto* const next = edgedsm::next_symbol<decltype(::name)>(#name); \
    return next;                                                             \
  }())

// A wrapper for each call in the tables that can hand the kernel a pointer into shared memory.
#include "linux/libc/bounce.hpp"
#include "linux/libc/rows.hpp"
#include "linux/process.hpp"

namespace edgedsm {

#define EDGEDSM_ROW(where, result, name, ...) __VA_OPT__(WRAP(name, __VA_ARGS__))
#define WRAP(name, ...)                                                                      \
  EDGEDSM_STAND_IN_AS([[gnu::weak]], name) {                                                 \
    using namespace parameters;                                                              \
    static constexpr Signature signature{Where::own_node, nullptr, {__VA_ARGS__}};           \
    void* const function = NextSymbol<#name>::get();                                         \
    if (process.memory == nullptr && function != nullptr) return call_with(function, given); \
    return bounce::call_as_described(#name, function, signature, given);                     \
  }

#include "linux/libc/calls/descriptors.inc"
#include "linux/libc/calls/paths.inc"
#include "linux/libc/calls/process.inc"

}  // namespace edgedsm

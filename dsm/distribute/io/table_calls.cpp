// A function for each row of the tables.
#include "io/carry.hpp"
#include "io/virtual_timers.hpp"
#include "linux/libc/rows.hpp"
#include "malloc/callers.hpp"

namespace edgedsm::distribute {

#define EDGEDSM_ROW(where, result, name, ...)                                          \
  EDGEDSM_STAND_IN_AS([[gnu::weak]], name) {                                           \
    using namespace parameters;                                                        \
    static constexpr Signature signature{Where::where, Result::result, {__VA_ARGS__}}; \
    return carry(#name, next_or_virtual<#name>(), signature, given);                   \
  }
#define ALLOCATING(name)                                                  \
  EDGEDSM_STAND_IN_AS([[gnu::weak]], name) {                              \
    if (!must_carry()) return call_with(NextSymbol<#name>::get(), given); \
    const AllocatingForProgram allocating;                                \
    return call_with(NextSymbol<#name>::get(), given);                    \
  }

#include "linux/libc/calls/descriptors.inc"
#include "linux/libc/calls/library.inc"
#include "linux/libc/calls/paths.inc"
#include "linux/libc/calls/process.inc"
#include "linux/libc/calls/stdio.inc"

}  // namespace edgedsm::distribute

// `syscall` does what the C library's function for the same system call would.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <ctime>

#include "base/failure.hpp"
#include "io/carry.hpp"
#include "malloc/callers.hpp"
#include "pthreads/futex.hpp"

// The bounds of this library's code, which the linker defines.
// NOLINTBEGIN(bugprone-reserved-identifier, modernize-avoid-c-arrays)
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[];
extern "C" [[gnu::visibility("hidden")]] const char __etext[];
// NOLINTEND(bugprone-reserved-identifier, modernize-avoid-c-arrays)

namespace edgedsm::distribute {
namespace {

/// The runtime and this library mean the kernel's own call when they make one.
bool is_the_programs_code(const void* caller) {
  return wants_shared(caller) && (caller < __ehdr_start || caller >= __etext);
}

/// For the calls whose functions are written by hand, and take the kernel's arguments.
std::optional<long> call_function_for(long number, const Registers& given) {
  const auto word = [&](auto* function) {
    return static_cast<long>(call_with(reinterpret_cast<void*>(function), given));
  };
  const auto integer = [&](auto* function) -> long { return static_cast<int>(word(function)); };
  switch (number) {
    case SYS_mmap:
      return word(mmap);
    case SYS_mremap:
      return word(mremap);
    case SYS_munmap:
      return integer(munmap);
    case SYS_mprotect:
      return integer(mprotect);
    case SYS_madvise:
      return integer(madvise);
    case SYS_msync:
      return integer(msync);
    case SYS_exit_group:
      return integer(_exit);
    case SYS_clock_gettime:
      return integer(clock_gettime);
    case SYS_gettimeofday:
      return given[0] != 0 ? std::optional(integer(gettimeofday)) : std::nullopt;
    case SYS_clock_nanosleep: {
      const long error = integer(clock_nanosleep);
      if (error != 0) errno = static_cast<int>(error);
      return error != 0 ? -1 : 0;
    }
    default:
      return std::nullopt;
  }
}

long system_call(const void* caller, long number, const Registers& given) {
  if (number == SYS_futex && is_shared(pointer_in<void>(given[0]))) {
    return shared_futex(pointer_in<void>(given[0]), static_cast<int>(given[1]),
                        static_cast<std::uint32_t>(given[2]), pointer_in<timespec>(given[3]));
  }
  void* const function = NextSymbol<"syscall">::get();
  if (must_carry() && is_the_programs_code(caller)) {
    if (const std::optional<long> result = call_function_for(number, given)) return *result;
    if (const Signature* const signature = signature_of_system_call(number))
      return static_cast<long>(carry("syscall", function, *signature, given));
    if (this_node.number != 0) {
      fail_with("the system call {} cannot work across nodes: call the C library's function for it",
                name_of_system_call(number));
    }
  }
  const Signature as_it_is{.system_call = number};
  if (!must_carry()) return static_cast<long>(as_it_is.call(function, given));
  return on_private_stack([=] { return static_cast<long>(as_it_is.call(function, given)); });
}

}  // namespace

extern "C" long syscall(long number, ...) noexcept {
  va_list rest;
  va_start(rest, number);
  const Registers given = registers_from(rest);
  va_end(rest);
  return system_call(__builtin_return_address(0), number, given);
}

}  // namespace edgedsm::distribute

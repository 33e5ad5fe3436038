// A second allocator in the process would give the program memory that only one node has. Our
// linker leaves out those that it knows by name; this finds the rest, and those that are preloaded.
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sys/auxv.h>

#include "base/failure.hpp"

namespace edgedsm::distribute {
namespace {

Dl_info file_of(const void* address) {
  Dl_info file{};
  dladdr(address, &file);
  return file;
}

/// The first `malloc` must be ours, and the next the C library's: one that lay between them would
/// also hide libstdc++'s `new`.
[[gnu::constructor]] void refuse_other_allocators() {
  // Prebuilt code that takes a function's address makes the program seem to define it.
  const void* const program = file_of(reinterpret_cast<void*>(getauxval(AT_PHDR))).dli_fbase;
  const void* const ours = file_of(reinterpret_cast<void*>(refuse_other_allocators)).dli_fbase;
  const void* const c_library = file_of(gnu_get_libc_version()).dli_fbase;
  for (void* const search : {RTLD_DEFAULT, RTLD_NEXT}) {
    const Dl_info found = file_of(dlsym(search, "malloc"));
    if (found.dli_fbase == program || found.dli_fbase == ours || found.dli_fbase == c_library)
      continue;
    fail_with(
        "{} brings its own malloc, where --distribute needs the shared heap: neither link nor "
        "preload it",
        found.dli_fname);
  }
}

}  // namespace
}  // namespace edgedsm::distribute

// Calls that run on node 0 and call a function of the program's, which runs on the thread that made
// the call, with shared copies of its arguments.
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>

#include "base/failure.hpp"
#include "core/errands.hpp"
#include "io/carry.hpp"

namespace edgedsm::distribute {
namespace {

Register call_with_copies(Register function, const Signature& signature, const Registers& given) {
  return with_copies<SharedRoom>(
      signature, given, [](const Parameter&, void* address) { return !is_everywhere(address); },
      [=](const Registers& passed) { return call_program(pointer_in<void>(function), passed); });
}

/// The program's function for the innermost walk on this thread.
constinit thread_local Register visitor = 0;

/// Calls `name` with `relay` in place of argument `at`.
template <SymbolName name, std::size_t at, auto relay>
Register call_relaying(Register a, Register b, Register c, Register d) {
  Registers passed{a, b, c, d};
  const Register outer = std::exchange(visitor, passed[at]);
  if (passed[at] != 0) passed[at] = reinterpret_cast<Register>(relay);
  const Register result = call_with(NextSymbol<name>::get(), passed);
  visitor = outer;
  return result;
}

template <SymbolName name, std::size_t at, auto relay>
Register carry_relaying(const Signature& signature, const Registers& given) {
  if (!must_carry()) return call_with(NextSymbol<name>::get(), given);
  return carry(name.text, reinterpret_cast<void*>(call_relaying<name, at, relay>), signature,
               given);
}

int visit_with_place(const char* path, const struct stat* status, int type, FTW* place) {
  static constexpr Signature signature{.parameters = {parameters::text,
                                                      parameters::object<struct stat>,
                                                      parameters::value, parameters::object<FTW>}};
  return static_cast<int>(
      call_with_copies(visitor, signature, registers_of(path, status, type, place)));
}
int visit(const char* path, const struct stat* status, int type) {
  return visit_with_place(path, status, type, nullptr);
}
int report_unreadable(const char* path, int error) {
  static constexpr Signature signature{.parameters = {parameters::text}};
  return static_cast<int>(call_with_copies(visitor, signature, registers_of(path, error)));
}

/// On node 0: all of a folder's entries, in no order.
int list_folder(int base, const char* path, dirent*** entries) {
  const int count = EDGEDSM_NEXT(scandirat)(base, path, entries, nullptr, nullptr);
  if (count < 0) return count;
  for (dirent*& entry : std::span(*entries, count)) share_block(entry);
  share_block(*entries);
  return count;
}

/// What `fopencookie` was given. It lives on node 0.
struct Cookie {
  void* cookie;
  cookie_io_functions_t functions;

  static Register call(void* self, auto cookie_io_functions_t::* function, Parameter second,
                       auto... arguments) {
    const Cookie& given = *static_cast<Cookie*>(self);
    const auto address = reinterpret_cast<Register>(given.functions.*function);
    const Registers passed = registers_of(given.cookie, arguments...);
    if (job_is_ending) return call_program(pointer_in<void>(address), passed);
    return call_with_copies(address, {.parameters = {parameters::value, second}}, passed);
  }
};

FILE* open_with_cookie(void* cookie, const char* mode, const cookie_io_functions_t* given) {
  using Functions = cookie_io_functions_t;
  Functions relays{};
  if (given->read != nullptr) {
    relays.read = [](void* self, char* data, std::size_t bytes) -> ssize_t {
      return static_cast<ssize_t>(
          Cookie::call(self, &Functions::read, parameters::sized(2), data, bytes));
    };
  }
  if (given->write != nullptr) {
    relays.write = [](void* self, const char* data, std::size_t bytes) -> ssize_t {
      return static_cast<ssize_t>(
          Cookie::call(self, &Functions::write, parameters::sized(2), data, bytes));
    };
  }
  if (given->seek != nullptr) {
    relays.seek = [](void* self, off64_t* offset, int whence) {
      return static_cast<int>(
          Cookie::call(self, &Functions::seek, parameters::object<off64_t>, offset, whence));
    };
  }
  relays.close = [](void* self) {
    const std::unique_ptr<Cookie> ending(static_cast<Cookie*>(self));
    if (ending->functions.close == nullptr) return 0;
    return static_cast<int>(Cookie::call(self, &Functions::close, parameters::value));
  };
  auto* const own = new Cookie{cookie, *given};
  FILE* const stream = EDGEDSM_NEXT(fopencookie)(own, mode, relays);
  if (stream == nullptr) delete own;
  return stream;
}

}  // namespace

EDGEDSM_STAND_IN(ftw) {
  return carry_relaying<"ftw", 1, visit>({Where::node_zero, nullptr, {parameters::text}}, given);
}
EDGEDSM_STAND_IN(nftw) {
  return carry_relaying<"nftw", 1, visit_with_place>(
      {Where::node_zero, nullptr, {parameters::text}}, given);
}
EDGEDSM_STAND_IN(glob) {
  using namespace parameters;
  if (must_carry() && (given[1] & GLOB_ALTDIRFUNC) != 0)
    fail("glob with GLOB_ALTDIRFUNC cannot work across nodes: use readdir and fnmatch");
  return carry_relaying<"glob", 2, report_unreadable>(
      {Where::node_zero_with_state, Result::new_paths, {text, value, value, kept}}, given);
}

EDGEDSM_STAND_IN(scandirat) {
  using namespace parameters;
  if (!must_carry()) return call_with(NextSymbol<"scandirat">::get(), given);
  dirent** entries = nullptr;
  const auto count = static_cast<int>(carry("scandir", reinterpret_cast<void*>(list_folder),
                                            {Where::node_zero, nullptr, {value, text}},
                                            registers_of(given[0], given[1], &entries)));
  if (count < 0) return count;
  const auto is_wanted = reinterpret_cast<int (*)(const dirent*)>(given[3]);
  std::size_t wanted = 0;
  for (dirent* const entry : std::span(entries, count)) {
    if (is_wanted == nullptr || is_wanted(entry) != 0) {
      entries[wanted++] = entry;
    } else {
      std::free(entry);
    }
  }
  if (given[4] != 0 && wanted != 0) {
    std::qsort(static_cast<void*>(entries), wanted, sizeof(dirent*),
               reinterpret_cast<comparison_fn_t>(given[4]));
  }
  if (wanted == 0) std::free(static_cast<void*>(std::exchange(entries, nullptr)));
  *pointer_in<dirent**>(given[2]) = entries;
  return wanted;
}
EDGEDSM_STAND_IN(scandir) {
  return body_of_scandirat(registers_of(AT_FDCWD, given[0], given[1], given[2], given[3]));
}

EDGEDSM_STAND_IN(ftw64) { return body_of_ftw(given); }
EDGEDSM_STAND_IN(nftw64) { return body_of_nftw(given); }
EDGEDSM_STAND_IN(glob64) { return body_of_glob(given); }
EDGEDSM_STAND_IN(scandir64) { return body_of_scandir(given); }
EDGEDSM_STAND_IN(scandirat64) { return body_of_scandirat(given); }

extern "C" FILE* fopencookie(void* cookie, const char* mode,
                             cookie_io_functions_t functions) noexcept {
  using namespace parameters;
  if (!must_carry()) return EDGEDSM_NEXT(fopencookie)(cookie, mode, functions);
  return pointer_in<FILE>(carry("fopencookie", reinterpret_cast<void*>(open_with_cookie),
                                {Where::node_zero, Result::new_stream, {value, text}},
                                registers_of(cookie, mode, &functions)));
}

}  // namespace edgedsm::distribute

// `edgedsm run --virtual-time` preloads wrappers of pthreads, the clocks and the sleeps. They must
// see only what this library passes on: private objects, on private stacks. So a program that finds
// them in front of this library restarts with it in front of them.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "base/failure.hpp"

namespace edgedsm::distribute {
namespace {

// The C library passes `main`'s arguments to a constructor.
[[gnu::constructor]] void precede_virtual_time(int /*count*/, char** arguments) {
  const char* const given = std::getenv("LD_PRELOAD");
  const std::string preloaded = given != nullptr ? given : "";
  if (preloaded.find("multiedge-clocks") == std::string::npos) return;
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(precede_virtual_time), &self);
  // The loader finds a bare name as it has just done, and the folder's name may have blanks.
  const std::string_view path = self.dli_fname;
  const std::string first = std::string(path.substr(path.rfind('/') + 1)) + ":";
  if (preloaded.starts_with(first)) {
    setenv("LD_PRELOAD", preloaded.substr(first.size()).c_str(), 1);  // for the program's children
    return;
  }
  setenv("LD_PRELOAD", (first + preloaded).c_str(), 1);
  if (char* const program = realpath("/proc/self/exe", nullptr)) execv(program, arguments);
  fail_errno("restarting for virtual time");
}

}  // namespace
}  // namespace edgedsm::distribute

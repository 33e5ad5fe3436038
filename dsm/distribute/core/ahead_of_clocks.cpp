// Virtual time preloads a library that stands in for the C library's threads and clocks. This one
// must come before it: the program's locks are the DSM's, and the clocks need a private stack.
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <cstring>
#include <string>

#include "base/failure.hpp"

namespace edgedsm::distribute {
namespace {

/// What LD_PRELOAD was before the restart. The program's children must not load the DSM.
constexpr const char* earlier_preload = "EDGEDSM_EARLIER_PRELOAD";

[[gnu::constructor(101)]] void restart_ahead_of_clocks(int /*argc*/, char** argv) {
  if (const char* earlier = std::getenv(earlier_preload)) {
    setenv("LD_PRELOAD", earlier, 1);
    unsetenv(earlier_preload);
    return;
  }
  const char* preload = std::getenv("LD_PRELOAD");
  if (preload == nullptr || std::strstr(preload, "multiedge-clocks") == nullptr) return;
  setenv(earlier_preload, preload, 1);
  // A bare name is looked up as the program's own libraries are.
  setenv("LD_PRELOAD", fmt::format("libedgedsm-distribute.so:{}", preload).c_str(), 1);
  std::string path(PATH_MAX, '\0');
  if (readlink("/proc/self/exe", path.data(), path.size() - 1) > 0) execv(path.c_str(), argv);
  fail_errno("cannot restart for virtual time");
}

}  // namespace
}  // namespace edgedsm::distribute

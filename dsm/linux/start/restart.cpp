#include "linux/start/restart.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <string>

#include "linux/memory/program_image.hpp"
#include "linux/start/placer.h"
#include "multiedge/descriptor.hpp"
#include "multiedge/job.hpp"

namespace edgedsm {
namespace {

/// Set across the restart only. It holds the stack limit from before.
constexpr const char* restarted_variable = "EDGEDSM_RESTARTED";
/// The same for the other restart. It holds GLIBC_TUNABLES from before.
constexpr const char* tunables_variable = "EDGEDSM_OWN_TUNABLES";

[[noreturn]] void execute_again(char** argv) {
  std::string path(PATH_MAX, '\0');
  constexpr std::string_view failure = "cannot execute the program again";
  multiedge::checked(readlink("/proc/self/exe", path.data(), path.size() - 1), failure);
  multiedge::checked(execv(path.c_str(), argv), failure);
  __builtin_unreachable();
}

void prepend_to(const char* variable, std::string item) {
  if (const char* others = std::getenv(variable)) item.append(":").append(others);
  multiedge::checked(setenv(variable, item.c_str(), 1), variable);
}

void drop_first_of(const char* variable) {
  const char* list = std::getenv(variable);
  const char* colon = list != nullptr ? std::strchr(list, ':') : nullptr;
  colon != nullptr ? setenv(variable, colon + 1, 1) : unsetenv(variable);
}

/// Gives the limit from before.
rlim_t lower_stack_limit() {
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  const rlim_t before = std::exchange(stack.rlim_cur, std::min(stack.rlim_cur, PLACER_STACK_BYTES));
  multiedge::checked(setrlimit(RLIMIT_STACK, &stack), "cannot lower the stack limit");
  return before;
}

void restore_stack_limit(rlim_t bytes) {
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = bytes;
  multiedge::checked(setrlimit(RLIMIT_STACK, &stack), "cannot restore the stack limit");
}

/// Before glibc 2.35, any auditor sends every call between libraries through the dynamic linker,
/// which must not run in the fault handler.
bool can_audit() { return strverscmp(gnu_get_libc_version(), "2.35") >= 0; }

void ask_for_placer() {
  Dl_info runtime{};
  dladdr(reinterpret_cast<void*>(&ask_for_placer), &runtime);
  std::string path = runtime.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, "libedgedsm-placer.so");
  multiedge::checked(access(path.c_str(), R_OK), path + " is part of EdgeDSM");
  prepend_to("LD_AUDIT", path);
  // With an auditor, the linker sizes threads' storage before it has seen the libraries.
  constexpr std::size_t usual_bytes = 512;
  prepend_to("GLIBC_TUNABLES",
             fmt::format("glibc.rtld.optional_static_tls={}", usual_bytes + thread_local_bytes()));
}

/// In the lab all nodes have one machine's files and limits, and the command has turned
/// randomisation off.
bool is_on_a_real_host() {
  return multiedge::Job::is_scheduled() || std::getenv("EDGEDSM_HOST") != nullptr;
}

}  // namespace

void restart_at_fixed_addresses(char** argv) {
  if (const char* stack_limit = std::getenv(restarted_variable)) {
    restore_stack_limit(std::strtoull(stack_limit, nullptr, 10));
    unsetenv(restarted_variable);
    if (!can_audit()) return;
    drop_first_of("LD_AUDIT");
    drop_first_of("GLIBC_TUNABLES");
    return;
  }
  // For a privileged program the kernel turns randomisation on again, and a container may forbid
  // turning it off. Node 0 then says so.
  if (!is_on_a_real_host() || getauxval(AT_SECURE) != 0) return;
  const int current = personality(0xffffffff);
  if (current < 0 || personality(current | ADDR_NO_RANDOMIZE) < 0) return;

  if (can_audit()) ask_for_placer();
  multiedge::checked(setenv(restarted_variable, std::to_string(lower_stack_limit()).c_str(), 1),
                     restarted_variable);
  execute_again(argv);
}

void restart_with_tunable(char** argv, const std::string& tunable) {
  const char* given = std::getenv("GLIBC_TUNABLES");
  const std::string before = given != nullptr ? given : "";
  // Of two settings with one name, the later counts.
  const std::string after = before.empty() ? tunable : before + ":" + tunable;
  multiedge::checked(setenv(tunables_variable, before.c_str(), 1), "GLIBC_TUNABLES");
  multiedge::checked(setenv("GLIBC_TUNABLES", after.c_str(), 1), "GLIBC_TUNABLES");
  execute_again(argv);
}

bool take_back_tunable() {
  const char* before = std::getenv(tunables_variable);
  if (before == nullptr) return false;
  *before != '\0' ? setenv("GLIBC_TUNABLES", before, 1) : unsetenv("GLIBC_TUNABLES");
  unsetenv(tunables_variable);
  return true;
}

}  // namespace edgedsm

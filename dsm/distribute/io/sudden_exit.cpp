// Ways to end the program without its exit handlers. The launcher takes a node that just vanishes
// for one that has failed, so a successful end must stop the job first.
#include <stdio_ext.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <vector>

#include "io/carry.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {
namespace {

/// A child of `vfork` has the program's memory, but is no part of the job.
const pid_t own_process = EDGEDSM_NEXT(getpid)();

/// On node 0: what `at_quick_exit` was given.
std::vector<Register>& quick_handlers = *new std::vector<Register>;
constinit std::mutex quick_handlers_mutex;

[[noreturn]] void end_at_once(int status) {
  if (in_program() && !job_is_ending && EDGEDSM_NEXT(getpid)() == own_process) {
    on_node_zero([status] {
      __fpurge(stdout);
      if (status == 0) this_node.runtime->supervisor.stop_job();
      EDGEDSM_NEXT(_exit)(status);
    });
  }
  EDGEDSM_NEXT(_exit)(status);
  __builtin_unreachable();
}

}  // namespace

EDGEDSM_STAND_IN(_exit) { end_at_once(static_cast<int>(given[0])); }
EDGEDSM_STAND_IN(_Exit) { end_at_once(static_cast<int>(given[0])); }

EDGEDSM_STAND_IN(__cxa_at_quick_exit) {
  on_node_zero([handler = given[0]] {
    const std::scoped_lock lock(quick_handlers_mutex);
    quick_handlers.push_back(handler);
  });
  return 0;
}

EDGEDSM_STAND_IN(quick_exit) {
  for (;;) {
    Register handler = 0;
    on_node_zero([&] {
      const std::scoped_lock lock(quick_handlers_mutex);
      if (quick_handlers.empty()) return;
      handler = quick_handlers.back();
      quick_handlers.pop_back();
    });
    if (handler == 0) end_at_once(static_cast<int>(given[0]));
    call_with(pointer_in<void>(handler), {});
  }
}

}  // namespace edgedsm::distribute

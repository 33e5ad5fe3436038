// Calls on the process's state that no table can describe, and those that are refused.
#include <atomic>
#include <clocale>
#include <cstdlib>
#include <iostream>
#include <string_view>

#include "base/failure.hpp"
#include "io/carry.hpp"
#include "io/copies.hpp"

namespace edgedsm::distribute {
namespace {

// The last of these to be destroyed would flush `std::cout`, which is shared, after the job's end.
const auto* const keeps_streams_open = new std::ios_base::Init;

// The loader calls this after the program's destructors, and before the runtime's.
[[gnu::destructor(101)]] void stop_carrying() {
  if (this_node.runtime == nullptr || this_node.number != 0) return;
  std::cout.flush();
  std::clog.flush();
  std::wcout.flush();
  std::wclog.flush();
  job_is_ending = true;
}

Register refuse_if(bool refused, const char* name, void* function, const Registers& given,
                   std::string_view cure) {
  if (refused) fail_with("{} is not carried across nodes: {}", name, cure);
  return call_with(function, given);
}

}  // namespace

// A library's handlers are for its statics, of which each node has its own.
EDGEDSM_STAND_IN(__cxa_atexit) {
  void* const function = NextSymbol<"__cxa_atexit">::get();
  if (given[2] != 0 && must_carry() && !is_everywhere(reinterpret_cast<void*>(given[2])))
    return call_with(function, given);
  return carry("atexit", function, {Where::node_zero, Result::value, {}}, given);
}

extern "C" double drand48() noexcept {
  if (!must_carry()) return EDGEDSM_NEXT(drand48)();
  double drawn = 0;
  on_node_zero([&] { drawn = EDGEDSM_NEXT(drand48)(); });
  return drawn;
}

extern "C" char* setlocale(int category, const char* name) noexcept {
  if (must_carry() && name != nullptr) {
    const SharedCopy copy(const_cast<char*>(name), std::strlen(name) + 1);
    bool known = true;
    on_every_node([&] {
      known =
          known && EDGEDSM_NEXT(setlocale)(category, static_cast<char*>(copy.data())) != nullptr;
    });
    if (!known) return nullptr;
    name = nullptr;
  }
  return on_private_stack([=] { return EDGEDSM_NEXT(setlocale)(category, name); });
}

#define REFUSE(name, condition, cure)                                          \
  EDGEDSM_STAND_IN(name) {                                                     \
    return refuse_if(condition, #name, NextSymbol<#name>::get(), given, cure); \
  }
#define REFUSE_CHILD(name) REFUSE(name, must_carry(), "use posix_spawn or system")
#define REFUSE_WALK(name) REFUSE(name, must_carry(), "use opendir and readdir")

REFUSE_CHILD(execv)
REFUSE_CHILD(execve)
REFUSE_CHILD(execvp)
REFUSE_CHILD(execvpe)
REFUSE_WALK(scandir)
REFUSE_WALK(scandir64)
REFUSE_WALK(readdir_r)
REFUSE_WALK(readdir64_r)
REFUSE_WALK(glob)
REFUSE_WALK(glob64)
REFUSE_WALK(ftw)
REFUSE_WALK(ftw64)
REFUSE_WALK(nftw)
REFUSE_WALK(nftw64)
REFUSE_WALK(fts_open)
REFUSE(shmat, must_carry(), "use malloc")
REFUSE(open_memstream, must_carry(), "use fmemopen")
REFUSE(sendmmsg, must_carry(), "use sendmsg")
REFUSE(recvmmsg, must_carry(), "use recvmsg")

}  // namespace edgedsm::distribute

// Without stdio, the standard streams would have buffers of their own on node 0 alone.
bool std::ios_base::sync_with_stdio(bool sync) {
  using Function = bool (*)(bool);
  if (edgedsm::distribute::this_node.nodes > 1) return true;
  return reinterpret_cast<Function>(
      edgedsm::NextSymbol<"_ZNSt8ios_base15sync_with_stdioEb">::get())(sync);
}

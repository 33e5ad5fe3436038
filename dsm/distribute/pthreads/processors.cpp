// To a program that counts its processors, the job's slots are the machine. The launcher binds
// threads, so a request to move one is granted and changes nothing.
#include <pthread.h>
#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <cerrno>

#include "core/core.hpp"
#include "core/libraries.hpp"
#include "edgedsm/edgedsm.h"
#include "linux/next_symbol.hpp"

using edgedsm::in_program;

namespace {

/// A prebuilt library that counts processors does so to start threads of its own, as OpenBLAS does.
/// Those would wait for each other by plain loads, so across nodes it is told of one.
int processors_for(const void* caller) {
  using namespace edgedsm::distribute;
  const Library* const library = libraries.at(caller);
  return library != nullptr && library->prebuilt && this_node.nodes > 1 ? 1 : edsm_slots();
}

/// Returns an error's number, or zero.
int list_slots(const void* caller, std::size_t bytes, cpu_set_t* set) {
  const auto slots = static_cast<std::size_t>(processors_for(caller));
  if (bytes * 8 < slots) return EINVAL;
  CPU_ZERO_S(bytes, set);
  for (std::size_t slot = 0; slot < slots; ++slot) CPU_SET_S(slot, bytes, set);
  return 0;
}

}  // namespace

extern "C" {

int get_nprocs() noexcept {
  return in_program() ? processors_for(__builtin_return_address(0)) : EDGEDSM_NEXT(get_nprocs)();
}
int get_nprocs_conf() noexcept {
  return in_program() ? processors_for(__builtin_return_address(0))
                      : EDGEDSM_NEXT(get_nprocs_conf)();
}
long sysconf(int name) noexcept {
  if (!in_program()) return EDGEDSM_NEXT(sysconf)(name);
  if (name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF)
    return processors_for(__builtin_return_address(0));
  return edgedsm::on_private_stack([=] { return EDGEDSM_NEXT(sysconf)(name); });
}
int sched_getcpu() noexcept {
  return in_program() ? edsm_worker() % edsm_slots() : EDGEDSM_NEXT(sched_getcpu)();
}

int sched_getaffinity(pid_t process, std::size_t bytes, cpu_set_t* set) noexcept {
  if (!in_program()) return EDGEDSM_NEXT(sched_getaffinity)(process, bytes, set);
  const int error = list_slots(__builtin_return_address(0), bytes, set);
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}
int sched_setaffinity(pid_t process, std::size_t bytes, const cpu_set_t* set) noexcept {
  return in_program() ? 0 : EDGEDSM_NEXT(sched_setaffinity)(process, bytes, set);
}
int pthread_getaffinity_np(pthread_t thread, std::size_t bytes, cpu_set_t* set) noexcept {
  return in_program() ? list_slots(__builtin_return_address(0), bytes, set)
                      : EDGEDSM_NEXT(pthread_getaffinity_np)(thread, bytes, set);
}
int pthread_setaffinity_np(pthread_t thread, std::size_t bytes, const cpu_set_t* set) noexcept {
  return in_program() ? 0 : EDGEDSM_NEXT(pthread_setaffinity_np)(thread, bytes, set);
}

}  // extern "C"

// To a program that counts its processors, the job's slots are the machine. The launcher binds
// threads, so a request to move one is granted and changes nothing.
#include <pthread.h>
#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <cerrno>

#include "core/core.hpp"
#include "edgedsm/edgedsm.h"
#include "linux/next_symbol.hpp"

using edgedsm::in_program;

namespace {

/// Returns an error's number, or zero.
int list_slots(std::size_t bytes, cpu_set_t* set) {
  const auto slots = static_cast<std::size_t>(edsm_slots());
  if (bytes * 8 < slots) return EINVAL;
  CPU_ZERO_S(bytes, set);
  for (std::size_t slot = 0; slot < slots; ++slot) CPU_SET_S(slot, bytes, set);
  return 0;
}

}  // namespace

extern "C" {

int get_nprocs() noexcept { return in_program() ? edsm_slots() : EDGEDSM_NEXT(get_nprocs)(); }
int get_nprocs_conf() noexcept {
  return in_program() ? edsm_slots() : EDGEDSM_NEXT(get_nprocs_conf)();
}
long sysconf(int name) noexcept {
  if (!in_program()) return EDGEDSM_NEXT(sysconf)(name);
  if (name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF) return edsm_slots();
  return edgedsm::on_private_stack([=] { return EDGEDSM_NEXT(sysconf)(name); });
}
int sched_getcpu() noexcept {
  return in_program() ? edsm_worker() % edsm_slots() : EDGEDSM_NEXT(sched_getcpu)();
}

int sched_getaffinity(pid_t process, std::size_t bytes, cpu_set_t* set) noexcept {
  if (!in_program()) return EDGEDSM_NEXT(sched_getaffinity)(process, bytes, set);
  const int error = list_slots(bytes, set);
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}
int sched_setaffinity(pid_t process, std::size_t bytes, const cpu_set_t* set) noexcept {
  return in_program() ? 0 : EDGEDSM_NEXT(sched_setaffinity)(process, bytes, set);
}
int pthread_getaffinity_np(pthread_t thread, std::size_t bytes, cpu_set_t* set) noexcept {
  return in_program() ? list_slots(bytes, set)
                      : EDGEDSM_NEXT(pthread_getaffinity_np)(thread, bytes, set);
}
int pthread_setaffinity_np(pthread_t thread, std::size_t bytes, const cpu_set_t* set) noexcept {
  return in_program() ? 0 : EDGEDSM_NEXT(pthread_setaffinity_np)(thread, bytes, set);
}

}  // extern "C"

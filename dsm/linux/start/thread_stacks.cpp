#include "linux/start/thread_stacks.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "linux/signals/instruction.hpp"
#include "multiedge/descriptor.hpp"
#include "stats/call_sites.hpp"

namespace edgedsm {
namespace {

struct StackBounds {
  std::uintptr_t lowest;
  std::size_t bytes;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local StackBounds own_stack{};

}  // namespace

std::size_t size_thread_stacks(std::size_t room_bytes, std::size_t threads) {
  constexpr std::size_t mebibyte = 1 << 20;
  const std::size_t share = room_bytes / 8 / threads / mebibyte * mebibyte;
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  // With no limit, the C library would give a thread only 2 MiB.
  const std::size_t bytes = limit.rlim_cur == RLIM_INFINITY
                                ? std::clamp(share, 8 * mebibyte, 256 * mebibyte)
                                : std::max<std::size_t>(limit.rlim_cur, PTHREAD_STACK_MIN);
  // One large local array would step over a guard of a page, into whatever lies below.
  const std::size_t guard_bytes = std::clamp(share / 16, mebibyte, 256 * mebibyte);

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_attr_setguardsize(&attributes, guard_bytes);
  errno = pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
  multiedge::checked(errno != 0 ? -1 : 0, "cannot size the threads' stacks by `ulimit -s`");
  return bytes + guard_bytes;
}

void note_own_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* lowest = nullptr;
  pthread_attr_getstack(&attributes, &lowest, &own_stack.bytes);
  own_stack.lowest = reinterpret_cast<std::uintptr_t>(lowest);
  pthread_attr_destroy(&attributes);
  note_private_frames(own_stack.lowest, own_stack.bytes);
}

std::size_t overflowed_stack_bytes(const siginfo_t& info, const void* context) {
  constexpr std::uintptr_t signal_frame_bytes = 16 << 10;
  // The main thread's stack stops this far above the next mapping.
  constexpr std::uintptr_t kernels_gap_bytes = 1 << 20;
  const std::uintptr_t pointer = stack_pointer_of(context);
  if (info.si_code == SI_KERNEL) {  // with no address, if another signal's frame found no room
    const bool at_the_end = pointer - own_stack.lowest < signal_frame_bytes;
    return at_the_end ? own_stack.bytes : 0;
  }
  // Further down, the thread is running on some other stack.
  constexpr std::uintptr_t largest_frame_bytes = std::uintptr_t{64} << 30;
  if (pointer + largest_frame_bytes < own_stack.lowest) return 0;
  const auto address = reinterpret_cast<std::uintptr_t>(info.si_addr);
  const bool in_a_frame = info.si_code > 0 && address + signal_frame_bytes >= pointer;
  return in_a_frame && address < own_stack.lowest + kernels_gap_bytes ? own_stack.bytes : 0;
}

}  // namespace edgedsm

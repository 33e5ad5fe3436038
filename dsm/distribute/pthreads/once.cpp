// What runs once: `pthread_once`, and the initialisers of C++'s local statics.
//
// A node that reads "done" in a page that it has just fetched may still hold old copies of what the
// initialiser wrote. So each node takes the object's lock once, and remembers that it has.
#include <cxxabi.h>
#include <pthread.h>

#include <array>
#include <atomic>

#include "core/static_guards.hpp"
#include "linux/next_symbol.hpp"
#include "pthreads/monitor.hpp"

using namespace edgedsm;
using namespace edgedsm::distribute;

namespace {

/// Zero until the initialiser has run. Then it tells this object from earlier ones at its address.
using Serial = std::uint32_t;

constinit std::atomic<Serial> serials_given{0};
/// Objects that this node has seen done under their locks. One that is pushed out costs a lock.
constinit std::array<std::atomic<std::uint64_t>, 4096> seen_done{};

std::atomic<std::uint64_t>& memory_of(const Serial& serial) {
  return seen_done[key_of(&serial) * 0x9e3779b97f4a7c15 >> 52];
}
std::uint64_t identity_of(const Serial& serial) { return key_of(&serial) / 4 << 32 | serial; }

void end_attempt(Serial& serial) {
  if (serial != 0) memory_of(serial) = identity_of(serial);
  in_runtime([lock = key_of(&serial)](Runtime& runtime) { runtime.locks.unlock(lock); });
}

/// If true, the caller must run the initialiser and then call `end_attempt`.
bool begin_attempt(Serial& serial) {
  if (serial != 0 && memory_of(serial) == identity_of(serial)) return false;
  in_runtime([lock = key_of(&serial)](Runtime& runtime) { runtime.locks.lock(lock); });
  if (serial == 0) return true;
  end_attempt(serial);
  return false;
}

void mark_done(Serial& serial) {
  serial = Serial{1} << 31 | static_cast<Serial>(++serials_given * max_nodes + this_node.number);
}

/// The compiler's own test is of a guard's first byte.
Serial& serial_of(abi::__guard* guard) { return reinterpret_cast<Serial*>(guard)[1]; }

}  // namespace

extern "C" int pthread_once(pthread_once_t* once, void (*initialiser)()) {
  if (!is_shared(once)) return EDGEDSM_NEXT(pthread_once)(once, initialiser);
  Serial& serial = *reinterpret_cast<Serial*>(once);
  if (!begin_attempt(serial)) return 0;
  try {
    initialiser();
  } catch (...) {
    end_attempt(serial);
    throw;
  }
  mark_done(serial);
  end_attempt(serial);
  return 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
namespace __cxxabiv1 {
#define EDGEDSM_NEXT_ABI(name) reinterpret_cast<decltype(&(name))>(NextSymbol<#name>::get())

int __cxa_guard_acquire(__guard* guard) {
  if (!is_shared(guard)) return EDGEDSM_NEXT_ABI(__cxa_guard_acquire)(guard);
  static_guards.add(guard);
  return begin_attempt(serial_of(guard)) ? 1 : 0;
}

void __cxa_guard_release(__guard* guard) noexcept {
  if (!is_shared(guard)) return EDGEDSM_NEXT_ABI(__cxa_guard_release)(guard);
  mark_done(serial_of(guard));
  // With no other node, the first byte alone is proof enough.
  if (this_node.nodes == 1)
    std::atomic_ref(*reinterpret_cast<char*>(guard)).store(1, std::memory_order_release);
  end_attempt(serial_of(guard));
}

void __cxa_guard_abort(__guard* guard) noexcept {
  if (!is_shared(guard)) return EDGEDSM_NEXT_ABI(__cxa_guard_abort)(guard);
  end_attempt(serial_of(guard));
}

}  // namespace __cxxabiv1
// NOLINTEND(bugprone-reserved-identifier)

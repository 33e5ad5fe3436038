#include "atomics/access.hpp"

#include <sched.h>

#include <cerrno>
#include <cstring>

#include "runtime/runtime.hpp"

namespace edgedsm::distribute {
namespace {

/// For objects that stay on this node. They work before the runtime has started.
constinit std::array<std::atomic_flag, 4099> near_locks{};

std::uintptr_t address_of(const void* object) { return reinterpret_cast<std::uintptr_t>(object); }

std::atomic_flag& near_lock(const void* object) {
  return near_locks[address_of(object) % near_locks.size()];
}

/// The instruction that this stands for leaves `errno` alone.
auto unnoticed(const auto& step) {
  struct Keeper {
    ~Keeper() { errno = error; }
    int error = errno;
  } const keeper;
  return in_runtime(step);
}

const AtStart finds_gates([](Runtime& runtime) {
  gates = {runtime.atomics.direct(),
           static_cast<unsigned>(std::countr_zero(runtime.memory.page_bytes())),
           multiedge::virtual_time::is_on()};
});

}  // namespace

void report_direct_turns(Ordering order) {
  const DirectTurns turns = std::exchange(direct_turns, {});
  unnoticed([=](Runtime& runtime) {
    runtime.atomics.after_direct(order, turns.has_stored ? 0 : turns.count);
  });
}

ObjectLock::ObjectLock(const void* object) : object_(object) {
  if (is_distributed(object)) {
    unnoticed([lock = Atomics::lock_of(address_of(object))](Runtime& runtime) {
      runtime.locks.lock(lock);
    });
    return;
  }
  while (near_lock(object).test_and_set(std::memory_order_acquire)) sched_yield();
}

ObjectLock::~ObjectLock() {
  if (is_distributed(object_)) {
    unnoticed([lock = Atomics::lock_of(address_of(object_))](Runtime& runtime) {
      runtime.locks.unlock(lock);
    });
    return;
  }
  near_lock(object_).clear(std::memory_order_release);
}

Word16 perform_far(void* object, std::size_t bytes, Verb verb, Ordering order, Word16 value,
                   Word16 expected) {
  const std::uintptr_t address = address_of(object);
  if (bytes <= 8 && (address & (bytes - 1)) == 0) {
    const AtomicOperation operation{verb, static_cast<std::uint32_t>(bytes),
                                    static_cast<std::uint64_t>(value),
                                    static_cast<std::uint64_t>(expected)};
    return unnoticed(
        [=](Runtime& runtime) { return runtime.atomics.perform(address, operation, order); });
  }
  const ObjectLock lock(object);
  Word16 old = 0;
  std::memcpy(&old, object, bytes);
  const Word16 result = AtomicOperation::apply(verb, old, value, expected);
  if (result != old) std::memcpy(object, &result, bytes);
  return old;
}

}  // namespace edgedsm::distribute

void edgedsm_fence(int order) {
  using namespace edgedsm;
  using namespace edgedsm::distribute;
  const bool flushes = (order & 7) == __ATOMIC_SEQ_CST;
  std::atomic_thread_fence(flushes ? std::memory_order_seq_cst : std::memory_order_acq_rel);
  if (this_node.nodes == 1) return;
  unnoticed([=](Runtime& runtime) {
    flushes ? runtime.atomics.flush() : runtime.atomics.fence(ordering_of(order));
  });
}

// The DSM's lock and condition at one address, from which the other objects are made.
#pragma once

#include "core/core.hpp"
#include "pthreads/deadline.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {

inline std::uintptr_t key_of(const volatile void* object) {
  return reinterpret_cast<std::uintptr_t>(object);
}

/// Holds the lock while it lives.
class Monitor {
 public:
  /// It is known by an odd address, and so is not the lock of any mutex.
  explicit Monitor(const volatile void* object) : key_(key_of(object) + 1) {
    in_runtime([key = key_](Runtime& runtime) { runtime.locks.lock(key); });
  }
  ~Monitor() {
    in_runtime([key = key_](Runtime& runtime) { runtime.locks.unlock(key); });
  }
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  /// False if the deadline came before a signal.
  bool wait(const Deadline& deadline = {}) const {
    const std::optional<Duration> left = deadline.left();
    if (left == Duration::zero()) return false;
    return in_runtime([key = key_, left](Runtime& runtime) {
      return runtime.conditions.wait_for(key, key, left);
    });
  }
  /// False if the deadline came first.
  bool wait_until(const auto& ready, const Deadline& deadline = {}) const {
    while (!ready()) {
      if (!wait(deadline)) return ready();
    }
    return true;
  }
  void wake_one() const { wake(false); }
  void wake_all() const { wake(true); }

 private:
  void wake(bool all) const {
    in_runtime([key = key_, all](Runtime& runtime) { runtime.conditions.signal(key, all); });
  }

  /// Keeps the program's signal handlers, which may call `sem_post`, off this thread meanwhile.
  Running running_{Running::runtime};
  std::uintptr_t key_;
};

}  // namespace edgedsm::distribute

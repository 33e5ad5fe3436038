// A thread's stack in the shared heap, homed on its node.
#pragma once

#include <cstddef>

namespace edgedsm::distribute {

/// Below the stack lies a guard. While the node's memory is wide open, the guard is closed with
/// `mprotect`. Afterwards protection is the DSM's, and a fault in the guard is an overflow.
class SharedStack {
 public:
  /// Replaces the stack by a larger one if need be. No frame may be on it.
  void reserve(std::size_t bytes);
  /// Leaves the guard's protection to the DSM.
  void open_guard();

  std::byte* low() const { return block_ + guard_bytes; }
  std::byte* top() const { return low() + bytes_; }
  std::size_t bytes() const { return bytes_; }
  bool guards(const void* address) const {
    return block_ != nullptr && address >= block_ && address < low();
  }

 private:
  /// More than a policy opens ahead of a stream of faults.
  static constexpr std::size_t guard_bytes = std::size_t{4} << 20;

  std::byte* block_ = nullptr;
  std::size_t bytes_ = 0;
  bool guard_closed_ = false;
};

[[gnu::visibility("hidden")]] inline constinit thread_local SharedStack this_stack;

}  // namespace edgedsm::distribute

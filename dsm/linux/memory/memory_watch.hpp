// Ends the job, with the cause, before the kernel's out-of-memory killer would without one.
#pragma once

#include <cstddef>

#include "linux/memory/address_space.hpp"

namespace edgedsm {

class MemoryWatch {
 public:
  /// With a `limit_bytes` of zero, only the host's and the control group's memory limit the node.
  MemoryWatch(const AddressSpace& memory, std::size_t limit_bytes, std::size_t nodes_on_host)
      : memory_(memory), limit_bytes_(limit_bytes), nodes_on_host_(nodes_on_host) {}

  /// Call it several times a second. It is one system call while memory does not grow.
  void check();

 private:
  const AddressSpace& memory_;
  std::size_t limit_bytes_;
  std::size_t nodes_on_host_;
  std::size_t last_resident_bytes_ = 0;
};

}  // namespace edgedsm

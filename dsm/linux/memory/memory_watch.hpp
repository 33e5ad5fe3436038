// The kernel's count of a node's memory, and how much more its host and control group allow.
#pragma once

#include <cstddef>

#include "linux/memory/address_space.hpp"
#include "net/room.hpp"

namespace edgedsm {

class MemoryWatch final : public MemoryGauge {
 public:
  /// With a `limit_bytes` of zero, only the host's and the control group's memory limit the node.
  MemoryWatch(const AddressSpace& memory, std::size_t limit_bytes, std::size_t nodes_on_host);

  /// What the host and the control group have left now.
  static std::size_t available_bytes();

  MemoryUse measure() override;
  void refresh() override;
  /// Call it several times a second. It is one system call while memory does not grow.
  void follow_growth();
  /// Ends the job, with the cause, before the kernel's out-of-memory killer would without one. It
  /// is for a node that cannot evict, and comes after `follow_growth`.
  void fail_if_full() const;
  /// The most memory of all kinds that the node has been seen to have at once.
  std::size_t peak_bytes() const { return peak_bytes_; }

 private:
  struct ProcessMemory {
    /// A shared page counts twice if both views map it.
    std::size_t mapped_bytes;
    std::size_t private_bytes;
  };

  ProcessMemory process_memory() const;
  /// How much the host lets shared memory grow to, if the node takes that share of what is left.
  std::size_t host_bound(std::size_t sharers) const;

  const AddressSpace& memory_;
  std::size_t limit_bytes_;
  std::size_t nodes_on_host_;
  multiedge::Descriptor statm_;
  /// The links' rings and the libraries.
  std::size_t fixed_bytes_ = 0;
  std::atomic<std::size_t> peak_bytes_{0};
  // These two are from the last `refresh`.
  std::atomic<std::size_t> resident_then_{0};
  std::atomic<std::size_t> available_then_{0};
  // Only the caller of `follow_growth` uses these.
  std::size_t last_resident_bytes_ = 0;
  std::size_t last_growth_bytes_ = 0;
};

}  // namespace edgedsm

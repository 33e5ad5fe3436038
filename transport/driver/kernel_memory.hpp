// What the node needs the kernel to do with memory: move pages, and check addresses.
#pragma once

#include "link/system.hpp"
#include "node/page_mover.hpp"
#include "node/regions.hpp"

namespace multiedge {

class KernelPageMover final : public PageMover {
 public:
  static constexpr std::size_t page_bytes = 4096;

  /// Throws if the kernel cannot move pages.
  KernelPageMover();
  /// Offers `memory` as a target. Only private, anonymous memory can be one.
  void add(Bytes memory);
  std::size_t move(std::byte* target, ConstBytes staged) const override;

 private:
  Descriptor faults_;
};

/// Lets peers reach all of the process's mapped memory. Throws if the kernel cannot check
/// addresses.
void open_address_space(Regions& regions);

}  // namespace multiedge

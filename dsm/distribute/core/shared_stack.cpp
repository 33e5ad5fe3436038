#include "core/shared_stack.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include "core/core.hpp"
#include "edgedsm/edgedsm.h"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {

std::size_t program_stack_bytes() {
  const rlim_t most =
      std::min<rlim_t>(rlim_t{1} << 30, this_node.runtime->tuning.heap_bytes / 4 / this_node.slots);
  return on_private_stack([most] {
    rlimit limit{};
    getrlimit(RLIMIT_STACK, &limit);
    return std::size_t{limit.rlim_cur == RLIM_INFINITY ? most : limit.rlim_cur};
  });
}

StackRange own_stack() { return {this_stack.low(), this_stack.bytes()}; }

void SharedStack::reserve(std::size_t bytes) {
  if (block_ != nullptr && bytes <= bytes_) return;
  open_guard();
  edsm_free(block_);
  block_ = nullptr;
  bytes_ = round_up(std::max(bytes, program_stack_bytes()), this_node.runtime->memory.page_bytes());
  const std::string name = fmt::format("stack of worker {}", edsm_worker());
  block_ =
      static_cast<std::byte*>(edsm_alloc(guard_bytes + bytes_, name.c_str(), this_node.number));
  if (this_node.runtime->memory.is_protected()) return;
  if (mprotect(block_, guard_bytes, PROT_NONE) != 0) fail_errno("a stack's guard");
  guard_closed_ = true;
}

void SharedStack::open_guard() {
  if (!std::exchange(guard_closed_, false)) return;
  if (mprotect(block_, guard_bytes, PROT_READ | PROT_WRITE) != 0) fail_errno("a stack's guard");
}

}  // namespace edgedsm::distribute

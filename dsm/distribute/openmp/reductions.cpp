#include "openmp/reductions.hpp"

#include <cstdlib>

#include "openmp/member.hpp"

namespace edgedsm::openmp {

void Reductions::use(void* blocks, int threads, Reductions* outer) {
  blocks_ = address_of(blocks);
  blocks_end_ = blocks_ + bytes_for(threads);
  outer_ = outer;
}

void Reductions::allocate(int threads, Reductions* outer) {
  use(shared_zeros(bytes_for(threads), alignment()), threads, outer);
}

void Reductions::free() { std::free(reinterpret_cast<void*>(blocks_)); }

std::uintptr_t Reductions::redirect(std::uintptr_t& address, int thread) const {
  const bool is_copy = address >= blocks_ && address < blocks_end_;
  for (const Item& item : items()) {
    if (is_copy ? (address - blocks_) % block_bytes_ != item.offset : address != item.original)
      continue;
    address = blocks_ + bytes_for(thread) + item.offset;
    return item.original;
  }
  if (outer_ == nullptr) fail_with("in_reduction: no enclosing construct reduces {:#x}", address);
  return outer_->redirect(address, thread);
}

extern "C" {

void GOMP_taskgroup_reduction_register(Reductions* reductions) {
  const Member& me = member();
  reductions->allocate(me.size, std::exchange(me.task->job.reductions, reductions));
}

void GOMP_taskgroup_reduction_unregister(Reductions* reductions) { reductions->free(); }

/// The first `originals` of the variables also want their originals' addresses, after the rest.
void GOMP_task_reduction_remap(std::size_t count, std::size_t originals,
                               std::uintptr_t* addresses) {
  const Member& me = member();
  const Reductions* reductions = me.task->job.reductions;
  if (reductions == nullptr) fail("in_reduction: no enclosing construct has a task reduction");
  for (std::size_t at = 0; at < count; ++at) {
    const std::uintptr_t original = reductions->redirect(addresses[at], me.number);
    if (at < originals) addresses[count + at] = original;
  }
}

}  // extern "C"

}  // namespace edgedsm::openmp

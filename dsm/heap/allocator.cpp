#include "heap/allocator.hpp"

#include <algorithm>

#include "edgedsm/edgedsm.h"

namespace edgedsm {

std::size_t Allocator::address_bytes(const Tuning& tuning) {
  return 2 * round_up(tuning.heap_bytes, tuning.heap_unit_bytes);
}

Allocator::Allocator(const HeapParts& parts)
    : messenger_(parts.messenger),
      heap_(parts.view.heap()),
      page_bytes_(parts.memory.page_bytes()),
      first_page_(parts.view.locate(reinterpret_cast<std::uintptr_t>(heap_.data()))->page),
      answers_(messenger_),
      pages_(parts, answers_),
      arena_(parts, answers_, pages_) {}

void* Allocator::allocate(std::size_t bytes, const char* name, int placement) {
  // Copied first: the name may be in shared memory, where a fault must not come under a mutex.
  const std::string label = name != nullptr ? name : "";
  if (placement < EDSM_CYCLIC || placement >= static_cast<int>(messenger_.nodes())) {
    fail_with("edsm_alloc: placement {} is neither a policy nor one of the {} nodes", placement,
              messenger_.nodes());
  }
  if (placement != EDSM_FIRST_TOUCH || bytes >= messenger_.tuning().least_large_block_bytes) {
    const Bytes block = allocate_large(bytes, 1, label, placement);
    if (!block.empty()) return block.data();
  } else if (std::size_t offset = 0; allocate_small(size_class_of(bytes), {&offset, 1}) != 0) {
    if (!label.empty()) arena_.name(offset, block_name(label));
    return &heap_[offset];
  }
  fail_with("out of shared memory: {} bytes asked for{}{}, with {} of {} in use (see --heap)",
            bytes, label.empty() ? "" : " as ", label, pages_.pages_in_use() * page_bytes_,
            messenger_.tuning().heap_bytes);
}

std::size_t Allocator::allocate_small(std::size_t size_class, std::span<std::size_t> offsets) {
  if (const std::size_t count = arena_.allocate(size_class, offsets); count != 0) return count;
  arena_.trim();
  return arena_.allocate(size_class, offsets);
}

Bytes Allocator::allocate_large(std::size_t bytes, std::size_t alignment, std::string_view name,
                                int placement) {
  if (bytes > messenger_.tuning().heap_bytes || alignment > heap_.size()) return {};
  const auto pages_for = [&](std::size_t size) {
    return static_cast<std::uint32_t>(
        std::max<std::size_t>(1, round_up(size, page_bytes_) / page_bytes_));
  };
  const Ledger::Entry wanted{{{Page{}, pages_for(bytes)}},
                             block_name(name),
                             static_cast<std::uint32_t>(pages_for(bytes) * page_bytes_ - bytes)};
  std::optional<PageRun> grant = pages_.allocate(wanted, placement, pages_for(alignment));
  if (!grant) {
    arena_.trim();
    grant = pages_.allocate(wanted, placement, pages_for(alignment));
  }
  if (!grant) return {};
  return heap_.subspan(offset_of(grant->first), grant->count * page_bytes_);
}

Holding Allocator::holding_of(const void* block) {
  const std::size_t offset = offset_of(block);
  if (offset >= heap_.size()) fail_with("free of {}, which is not in the shared heap", block);
  const Holding holding = pages_.holding_of(page_of(offset));
  // A slab of this node's own would have been known without asking, had it not been shed.
  if (holding.run.count == 0 || (holding.small_bytes != 0 && holding.owner == messenger_.self()))
    fail_with("double free of {}", block);
  if (holding.small_bytes == 0 && offset != offset_of(holding.run.first))
    fail_with("free of {}, where no block starts", block);
  return holding;
}

void Allocator::free(void* block) {
  if (block == nullptr) return;
  const std::size_t offset = offset_of(block);
  if (offset < heap_.size() && size_class_at(offset)) return arena_.free_own({&offset, 1});
  const Holding holding = holding_of(block);
  if (holding.small_bytes != 0) return arena_.free_others(holding.owner, offset);
  if (!pages_.free(holding.run)) fail_with("double free of {}", block);
}

Allocator::Size Allocator::size_of(const void* block) {
  if (const auto size_class = size_class_at(offset_of(block)))
    return {bytes_of_class(*size_class), true};
  const Holding holding = holding_of(block);
  if (holding.small_bytes != 0) return {holding.small_bytes, true};
  return {holding.run.count * page_bytes_, false};
}

void Allocator::free_range(Bytes range) {
  const std::size_t end = offset_of(range.data()) + range.size();
  for (Page page = page_of(round_up(offset_of(range.data()), page_bytes_));
       offset_of(page) < end;) {
    const Ledger::Entry entry = pages_.look_up(page);
    const PageRun block = entry.holding.run;
    if (entry.holding.small_bytes != 0)
      fail_with("munmap of {}, which came from malloc",
                static_cast<void*>(&heap_[offset_of(page)]));
    if (block.count == 0) {
      ++page;
      continue;
    }
    const bool to_its_end = end + entry.spare_bytes >= offset_of(block.end());
    const PageRun part = run_between(page, to_its_end ? block.end() : page_of(end));
    if (part.count != 0) pages_.free(part);
    page = block.end();
  }
}

bool Allocator::is_in_large_blocks(Bytes range) {
  const std::size_t begin = offset_of(range.data());
  for (Page page = page_of(begin); offset_of(page) < begin + range.size();) {
    const Holding holding = pages_.look_up(page).holding;
    if (holding.run.count == 0 || holding.small_bytes != 0) return false;
    page = holding.run.end();
  }
  return true;
}

Bytes Allocator::renew_range(Bytes range) {
  const std::size_t begin = offset_of(range.data());
  const Page first = page_of(round_up(begin, page_bytes_));
  const Page end = page_of(begin + range.size());
  if (end <= first || !is_in_large_blocks(range)) return {};
  pages_.renew(run_between(first, end));
  return heap_.subspan(offset_of(first), offset_of(end) - offset_of(first));
}

std::string Allocator::describe(std::uintptr_t address) {
  const std::size_t offset = offset_of(reinterpret_cast<void*>(address));
  if (offset >= heap_.size()) return {};
  const Ledger::Entry entry = pages_.look_up(page_of(offset));
  const Holding holding = entry.holding;
  BlockName name = entry.name;
  if (holding.run.count == 0) return {};
  std::size_t within = offset - offset_of(holding.run.first);
  if (holding.small_bytes != 0) {
    within %= holding.small_bytes;
    name = arena_.name_at(holding.owner, offset - within);
  }
  return name[0] == '\0' ? "" : fmt::format("`{}` + {}", name.data(), within);
}

}  // namespace edgedsm

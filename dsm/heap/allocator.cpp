#include "heap/allocator.hpp"

#include <algorithm>

#include "edgedsm/edgedsm.h"

namespace edgedsm {
namespace {

constexpr std::size_t large_area = 0;
constexpr std::size_t placed_area = 1;
constexpr std::size_t first_small_area = 2;
constexpr std::size_t small_alignment = 16;

std::size_t books_bytes(const Tuning& tuning) {
  return round_up(tuning.heap_bytes / 16, tuning.heap_unit_bytes);
}

/// For a node's small blocks, and as much again for their books.
std::size_t half_share(const Tuning& tuning, std::size_t nodes) {
  return round_up(tuning.heap_bytes / nodes / 2, tuning.heap_unit_bytes);
}

}  // namespace

class Allocator::Locked {
 public:
  Locked(const Allocator& allocator, const Area& area) : allocator_(allocator), area_(area) {
    allocator.locks_.lock(reinterpret_cast<std::uintptr_t>(area.books.data()));
    allocator.memory_.begin_use(area.books);
    pool_ = &Pool::at(area.books, area.range);
  }
  ~Locked() {
    allocator_.memory_.end_use(area_.books);
    allocator_.locks_.unlock(reinterpret_cast<std::uintptr_t>(area_.books.data()));
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  Pool* operator->() const { return pool_; }

 private:
  const Allocator& allocator_;
  const Area& area_;
  Pool* pool_;
};

std::size_t Allocator::address_bytes(const Tuning& tuning, std::size_t nodes) {
  return 2 * (round_up(tuning.heap_bytes, tuning.heap_unit_bytes) + books_bytes(tuning) +
              nodes * half_share(tuning, nodes));
}

Allocator::Allocator(ProgramView& memory, std::size_t page_bytes, Directory& directory,
                     Locks& locks, Messenger& messenger)
    : memory_(memory),
      page_bytes_(page_bytes),
      directory_(directory),
      locks_(locks),
      messenger_(messenger),
      heap_bytes_(messenger.tuning().heap_bytes) {
  const Tuning& tuning = messenger.tuning();
  Bytes rest = memory.heap();
  const auto add_area = [&](std::size_t books, std::size_t range) {
    const std::size_t taken = books + round_up(range, tuning.heap_unit_bytes);
    areas_.push_back({rest.first(books), rest.subspan(books, range)});
    rest = rest.subspan(taken);
  };
  add_area(books_bytes(tuning), heap_bytes_);
  add_area(books_bytes(tuning), heap_bytes_);
  const std::size_t share = half_share(tuning, messenger.nodes());
  for (std::size_t node = 0; node < messenger.nodes(); ++node) add_area(share, share);
}

void* Allocator::allocate(std::size_t bytes, const char* name, int placement) {
  // Copied first: the name may be in shared memory, or in none that other nodes have.
  const std::string label = name != nullptr ? name : "";
  if (placement < EDSM_CYCLIC || placement >= static_cast<int>(messenger_.nodes())) {
    fail_with("edsm_alloc: placement {} is neither a policy nor one of the {} nodes", placement,
              messenger_.nodes());
  }
  const bool placed = placement != EDSM_FIRST_TOUCH;
  const bool small = !placed && bytes < messenger_.tuning().least_large_block_bytes;
  const Area& area = areas_[placed  ? placed_area
                            : small ? first_small_area + index(messenger_.self())
                                    : large_area];
  const std::size_t rounded =
      round_up(std::max<std::size_t>(bytes, 1), small ? small_alignment : page_bytes_);

  const Locked pool(*this, area);
  const std::uintptr_t address =
      bytes <= heap_bytes_ ? pool->allocate(rounded, placement, label) : 0;
  if (address == 0) {
    fail_with("out of shared memory: {} bytes asked for{}{}, with {} of {} in use (see --heap)",
              bytes, label.empty() ? "" : " as ", label, pool->bytes_in_use(), area.range.size());
  }
  if (placed) {
    directory_.place(
        {memory_.locate(address)->page, static_cast<std::uint32_t>(rounded / page_bytes_)},
        placement);
  }
  return reinterpret_cast<void*>(address);
}

const Allocator::Area* Allocator::area_of(std::uintptr_t address) const {
  const auto area = std::ranges::find_if(areas_, [&](const Area& candidate) {
    return address - reinterpret_cast<std::uintptr_t>(candidate.range.data()) <
           candidate.range.size();
  });
  return area == areas_.end() ? nullptr : &*area;
}

void Allocator::free(void* block) {
  if (block == nullptr) return;
  const auto address = reinterpret_cast<std::uintptr_t>(block);
  const Area* area = area_of(address);
  if (area == nullptr) fail_with("edsm_free of {:#x}, which is not in the shared heap", address);
  const Locked pool(*this, *area);
  if (pool->free(address) != 0) return;
  const Pool::Found* found = pool->find(address);
  if (found != nullptr && found->second.free) fail_with("double free of {:#x}", address);
  fail_with("edsm_free of {:#x}, where no block starts", address);
}

std::string Allocator::describe(std::uintptr_t address) {
  const Area* area = area_of(address);
  if (area == nullptr) return {};
  const Locked pool(*this, *area);
  const Pool::Found* found = pool->find(address);
  if (found == nullptr || found->second.free || found->second.name[0] == '\0') return {};
  return fmt::format("`{}` + {}", found->second.name.data(), address - found->first);
}

}  // namespace edgedsm

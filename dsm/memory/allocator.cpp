#include "memory/allocator.hpp"

#include <algorithm>

#include "edgedsm/edgedsm.h"

namespace edgedsm {
namespace {

constexpr std::size_t large_area = 0;
constexpr std::size_t placed_area = 1;
constexpr std::size_t first_small_area = 2;
constexpr std::size_t least_large_bytes = 4096;
constexpr std::size_t small_alignment = 16;
/// Areas are whole multiples of this, which is more than one fault claims.
constexpr std::size_t area_unit = 4 << 20;

std::size_t books_bytes(std::size_t range_bytes) { return round_up(range_bytes / 16, area_unit); }

}  // namespace

class Allocator::Locked {
 public:
  Locked(Locks& locks, const Area& area)
      : locks_(locks), lock_(reinterpret_cast<std::uintptr_t>(area.books.data())) {
    locks_.lock(lock_);
    pool_ = &Pool::at(area.books, area.range);
  }
  ~Locked() { locks_.unlock(lock_); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  Pool* operator->() const { return pool_; }

 private:
  Locks& locks_;
  std::uintptr_t lock_;
  Pool* pool_;
};

std::size_t Allocator::address_bytes(std::size_t heap_bytes) {
  const std::size_t range = round_up(heap_bytes, area_unit);
  return 2 * (range + books_bytes(range)) + range + 2 * max_nodes * area_unit;
}

Allocator::Allocator(AddressSpace& memory, Directory& directory, Locks& locks, Messenger& messenger,
                     std::size_t heap_bytes)
    : memory_(memory),
      directory_(directory),
      locks_(locks),
      messenger_(messenger),
      heap_bytes_(heap_bytes) {
  Bytes rest = memory.heap();
  const auto add_area = [&](std::size_t books, std::size_t range) {
    const std::size_t taken = books + round_up(range, area_unit);
    areas_.push_back({rest.first(books), rest.subspan(books, range)});
    rest = rest.subspan(taken);
  };
  add_area(books_bytes(heap_bytes), heap_bytes);
  add_area(books_bytes(heap_bytes), heap_bytes);
  const std::size_t half_share = round_up(heap_bytes / messenger.nodes() / 2, area_unit);
  for (std::size_t node = 0; node < messenger.nodes(); ++node) add_area(half_share, half_share);
}

void* Allocator::allocate(std::size_t bytes, const char* name, int placement) {
  // Copied first: the name may be in shared memory, or in none that other nodes have.
  const std::string label = name != nullptr ? name : "";
  if (placement < EDSM_CYCLIC || placement >= static_cast<int>(messenger_.nodes())) {
    fail_with("edsm_alloc: placement {} is neither a policy nor one of the {} nodes", placement,
              messenger_.nodes());
  }
  const bool placed = placement != EDSM_FIRST_TOUCH;
  const bool small = !placed && bytes < least_large_bytes;
  const Area& area = areas_[placed  ? placed_area
                            : small ? first_small_area + index(messenger_.self())
                                    : large_area];
  const std::size_t rounded =
      round_up(std::max<std::size_t>(bytes, 1), small ? small_alignment : memory_.page_bytes());

  const Locked pool(locks_, area);
  const std::uintptr_t address =
      bytes <= heap_bytes_ ? pool->allocate(rounded, placement, label) : 0;
  if (address == 0) {
    fail_with("out of shared memory: {} bytes asked for{}{}, with {} of {} in use (see --heap)",
              bytes, label.empty() ? "" : " as ", label, pool->bytes_in_use(), area.range.size());
  }
  void* block = reinterpret_cast<void*>(address);
  if (placed) directory_.place(*memory_.pages_of(block, rounded), placement);
  return block;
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
  const Locked pool(locks_, *area);
  if (pool->free(address) != 0) return;
  const Pool::Found* found = pool->find(address);
  if (found != nullptr && found->second.free) fail_with("double free of {:#x}", address);
  fail_with("edsm_free of {:#x}, where no block starts", address);
}

std::string Allocator::describe(std::uintptr_t address) {
  const Area* area = area_of(address);
  if (area == nullptr) return {};
  const Locked pool(locks_, *area);
  const Pool::Found* found = pool->find(address);
  if (found == nullptr || found->second.free || found->second.name[0] == '\0') return {};
  return fmt::format("`{}` + {}", found->second.name.data(), address - found->first);
}

}  // namespace edgedsm

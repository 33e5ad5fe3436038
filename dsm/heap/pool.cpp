#include "heap/pool.hpp"

#include <cstring>
#include <new>

#include "edgedsm/edgedsm.h"

namespace edgedsm {
namespace {

/// Block and cyclic homes depend on where a block starts and ends.
bool needs_exact_fit(int placement) { return placement == EDSM_BLOCK || placement == EDSM_CYCLIC; }

}  // namespace

Pool::Pool(Bytes books, Bytes range)
    : unused_books_(books.subspan(sizeof(Pool))),
      top_(reinterpret_cast<std::uintptr_t>(range.data())),
      end_(top_ + range.size()) {}

Pool& Pool::at(Bytes books, Bytes range) {
  std::uint64_t constructed = 0;
  std::memcpy(&constructed, books.data(), sizeof constructed);
  if (constructed == 0) return *new (books.data()) Pool(books, range);
  return *std::launder(reinterpret_cast<Pool*>(books.data()));
}

void* Pool::take_node() {
  if (spare_nodes_ != nullptr)
    return std::exchange(spare_nodes_, *static_cast<void**>(spare_nodes_));
  if (unused_books_.size() < node_bytes)
    fail("out of shared memory: too many blocks (raise --heap)");
  return std::exchange(unused_books_, unused_books_.subspan(node_bytes)).data();
}

void Pool::give_node(void* node) { *static_cast<void**>(node) = std::exchange(spare_nodes_, node); }

bool Pool::is_hole(Blocks::iterator block, int placement) const {
  return block != blocks_.end() && block->second.free && block->second.placement == placement;
}

void Pool::add_hole(std::uintptr_t address, std::size_t bytes, int placement) {
  blocks_[address] = {bytes, placement, true};
  holes_.insert({placement, bytes, address});
}

void Pool::remove_hole(Blocks::iterator block) {
  holes_.erase({block->second.placement, block->second.bytes, block->first});
  blocks_.erase(block);
}

std::uintptr_t Pool::allocate(std::size_t bytes, int placement, std::string_view name) {
  const bool exact = needs_exact_fit(placement);
  std::uintptr_t address = top_;
  const auto hole = holes_.lower_bound(Hole{placement, bytes, 0});
  if (hole != holes_.end() && std::get<0>(*hole) == placement &&
      (!exact || std::get<1>(*hole) == bytes)) {
    const std::size_t left_over = std::get<1>(*hole) - bytes;
    address = std::get<2>(*hole);
    holes_.erase(hole);
    if (left_over != 0) add_hole(address + bytes, left_over, placement);
  } else {
    // A hole at the top grows into the untouched space.
    const auto last = blocks_.empty() ? blocks_.end() : std::prev(blocks_.end());
    const bool grows = !exact && is_hole(last, placement);
    if (grows) address = last->first;
    if (bytes > end_ - address) return 0;
    if (grows) remove_hole(last);
    top_ = address + bytes;
  }
  Block& block = blocks_[address] = {bytes, placement, false};
  name.copy(block.name.data(), block.name.size() - 1);
  bytes_in_use_ += bytes;
  return address;
}

std::size_t Pool::free(std::uintptr_t address) {
  const auto block = blocks_.find(address);
  if (block == blocks_.end() || block->second.free) return 0;
  const std::size_t freed = block->second.bytes;
  const int placement = block->second.placement;
  bytes_in_use_ -= freed;

  const auto joins = [&](Blocks::iterator other) {
    return is_hole(other, placement) && !needs_exact_fit(placement);
  };
  std::size_t bytes = freed;
  if (const auto after = std::next(block); joins(after)) {
    bytes += after->second.bytes;
    remove_hole(after);
  }
  if (block != blocks_.begin() && joins(std::prev(block))) {
    const auto before = std::prev(block);
    address = before->first;
    bytes += before->second.bytes;
    remove_hole(before);
    blocks_.erase(block);
  }
  add_hole(address, bytes, placement);
  return freed;
}

const Pool::Found* Pool::find(std::uintptr_t address) const {
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return nullptr;
  const Found& block = *std::prev(after);
  return address < block.first + block.second.bytes ? &block : nullptr;
}

}  // namespace edgedsm

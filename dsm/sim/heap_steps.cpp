// An actor's steps on the heap. Blocks are passed round in slots, each under a lock.
#include "edgedsm/edgedsm.h"
#include "sim/actor.hpp"

namespace edgedsm::simulated {
namespace {

constexpr std::uintptr_t first_slot_lock = 0x20000;

}  // namespace

std::vector<Cell> Actor::parts_of(Stage::Block block) const {
  const std::size_t page_bytes = node_.memory.page_bytes();
  std::vector<Cell> parts;
  for (std::size_t at = block.offset, end = at + block.bytes; at < end; at += parts.back().bytes)
    parts.push_back({at, std::min(end - at, page_bytes - at % page_bytes)});
  return parts;
}

void Actor::mark(Stage::Block block, bool allocated) {
  for (std::size_t at = block.offset; at < block.offset + block.bytes; ++at) {
    if (stage_.allocated[at] == allocated) fail("two blocks of the heap overlap");
    stage_.allocated[at] = allocated;
  }
}

void Actor::check_homes(Stage::Block block, int placement) {
  const std::size_t nodes = node_.messenger.nodes();
  const Tuning::HomeRule rule = node_.messenger.tuning().homes;
  const std::vector<Cell> parts = parts_of(block);
  for (std::size_t at = 0; at < parts.size(); ++at) {
    const std::size_t page = parts[at].offset / node_.memory.page_bytes();
    const std::size_t home = placement >= 0                          ? placement
                             : placement == EDSM_BLOCK               ? at * nodes / parts.size()
                             : placement == EDSM_CYCLIC              ? at % nodes
                             : rule == Tuning::HomeRule::first_touch ? index(node_.host.self())
                             : rule == Tuning::HomeRule::cyclic      ? page % nodes
                                                                     : 0;
    if (node_.directory.known(page_at(page)) != node_id(home) && !node_.evicts)
      fail_with("page {} of a new block does not have its home at node {}", page, home);
  }
}

// The heap is tiny, so it may have no room.
Stage::Block Actor::allocate() {
  Allocator& allocator = node_.allocator;
  const std::size_t heap =
      reinterpret_cast<std::uintptr_t>(allocator.heap().data()) - Layout::address;
  Stage::Block block;
  bool zeroed = false;
  const auto any_node = static_cast<int>(random_.below(node_.messenger.nodes()));
  const int placement = random_.among<int>(
      {EDSM_FIRST_TOUCH, EDSM_FIRST_TOUCH, EDSM_BLOCK, EDSM_CYCLIC, any_node, any_node, any_node});
  if (random_.chance(stage_.program.heap.small_odds)) {
    const std::size_t size_class = random_.among({3, 3, 3, 6, 0});
    if (allocator.allocate_small(size_class, {&block.offset, 1}) == 0) return {};
    block = {heap + block.offset, bytes_of_class(size_class)};
  } else {
    const Bytes large = allocator.allocate_large(
        random_.among({1, 1, 2, 3}) * allocator.page_bytes(), 1, "", placement);
    if (large.empty()) return {};
    block = {heap + (large.data() - allocator.heap().data()), large.size()};
    zeroed = true;
  }
  mark(block, true);
  if (zeroed) checker_.wrote(block.offset, std::vector<std::byte>(block.bytes));
  if (zeroed && random_.chance(0.15)) return block;
  const bool shared = node_.memory.is_protected();
  for (const Cell part : parts_of(block)) {
    if (zeroed) read(part);
    if (!zeroed || random_.chance(0.6)) write_any(part);
  }
  if (zeroed && shared) check_homes(block, placement);
  return block;
}

void Actor::use_block(std::size_t slot) {
  lock_at(first_slot_lock + 8 * slot);
  for (const Cell part : parts_of(stage_.blocks[slot])) {
    if (random_.chance(0.8)) read(part);
    if (random_.chance(0.5)) write_any({part.offset + 8 * random_.below(2), 8});
  }
  unlock_at(first_slot_lock + 8 * slot);
}

void Actor::swap_block(std::size_t slot) {
  const Stage::Block fresh = allocate();
  lock_at(first_slot_lock + 8 * slot);
  // The lock may have brought news of what these pages held before.
  for (const Cell part : parts_of(fresh)) {
    if (random_.chance(0.5)) read(part);
  }
  const Stage::Block old = std::exchange(stage_.blocks[slot], fresh);
  unlock_at(first_slot_lock + 8 * slot);
  if (old.bytes == 0) return;
  // These last writes must not land on the block's next contents.
  for (const Cell part : parts_of(old)) {
    if (!random_.chance(stage_.program.heap.last_use_odds)) continue;
    read(part);
    write_any(part);
  }
  void* const block = reinterpret_cast<void*>(Layout::address + old.offset);
  if (node_.allocator.size_of(block).bytes != old.bytes) fail("a block has changed its size");
  mark(old, false);
  node_.allocator.free(block);
}

}  // namespace edgedsm::simulated

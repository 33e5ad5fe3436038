// One range of the shared heap, and the books on it, which are themselves in shared memory.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <tuple>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

/// The books are kept apart from the blocks, so allocating touches none of a block's pages and
/// leaves their homes to whoever uses them. The caller holds a DSM lock on the pool.
class Pool {
 public:
  struct Block {
    std::size_t bytes;
    /// Only a block that had the same placement is reused for one: its pages keep their homes.
    int placement;
    bool free;
    std::array<char, 35> name;
  };
  using Found = std::pair<const std::uintptr_t, Block>;

  /// `books` starts with the pool itself, which is constructed on first use.
  static Pool& at(Bytes books, Bytes range);

  /// Zero if there is no room.
  std::uintptr_t allocate(std::size_t bytes, int placement, std::string_view name);
  /// Returns the block's size, or zero if no block in use starts there.
  std::size_t free(std::uintptr_t address);
  /// The block, free or not, that holds the address; null if there is none.
  const Found* find(std::uintptr_t address) const;
  std::size_t bytes_in_use() const { return bytes_in_use_; }

 private:
  /// Gives the maps their nodes, out of the books.
  template <class T>
  struct NodeAllocator {
    using value_type = T;
    explicit NodeAllocator(Pool* owner) : pool(owner) {}
    template <class U>
    NodeAllocator(const NodeAllocator<U>& other) : pool(other.pool) {}
    T* allocate(std::size_t /*one*/) {
      static_assert(sizeof(T) <= node_bytes);
      return static_cast<T*>(pool->take_node());
    }
    void deallocate(T* node, std::size_t /*one*/) { pool->give_node(node); }
    bool operator==(const NodeAllocator&) const = default;
    Pool* pool;
  };
  /// Placement, bytes and address.
  using Hole = std::tuple<int, std::size_t, std::uintptr_t>;
  using Blocks = std::map<std::uintptr_t, Block, std::less<>, NodeAllocator<Found>>;
  static constexpr std::size_t node_bytes = 96;

  Pool(Bytes books, Bytes range);
  void* take_node();
  void give_node(void* node);
  bool is_hole(Blocks::iterator block, int placement) const;
  void add_hole(std::uintptr_t address, std::size_t bytes, int placement);
  void remove_hole(Blocks::iterator block);

  /// First, since `at` reads it before there is a pool.
  [[maybe_unused]] std::uint64_t constructed_ = 1;
  Bytes unused_books_;
  void* spare_nodes_ = nullptr;
  /// The part of the range that has never been handed out.
  std::uintptr_t top_;
  std::uintptr_t end_;
  std::size_t bytes_in_use_ = 0;
  Blocks blocks_{NodeAllocator<Found>(this)};
  std::set<Hole, std::less<>, NodeAllocator<Hole>> holes_{NodeAllocator<Hole>(this)};
};

}  // namespace edgedsm

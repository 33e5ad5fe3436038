// The shared heap.
#pragma once

#include <string>
#include <vector>

#include "coherence/homes/directory.hpp"
#include "heap/pool.hpp"
#include "sync/locks.hpp"

namespace edgedsm {

/// The allocator uses the DSM as a program would: its books are in shared memory, under DSM locks.
/// So a free is a release and an allocation an acquire, and a block's old diffs cannot land on its
/// new contents.
///
/// Blocks of a page or more come from one pool, and placed blocks from another, whose pages first
/// touch never reaches. Each node has a pool of its own for small blocks, which costs no messages.
class Allocator {
 public:
  /// The address space that the heap needs.
  static std::size_t address_bytes(const Tuning& tuning, std::size_t nodes);

  Allocator(ProgramView& memory, std::size_t page_bytes, Directory& directory, Locks& locks,
            Messenger& messenger);

  void* allocate(std::size_t bytes, const char* name, int placement);
  void free(void* block);
  /// As in "`grid` + 24"; empty if the address is in no named block.
  std::string describe(std::uintptr_t address);

 private:
  struct Area {
    Bytes books;
    Bytes range;
  };
  class Locked;

  const Area* area_of(std::uintptr_t address) const;

  ProgramView& memory_;
  std::size_t page_bytes_;
  Directory& directory_;
  Locks& locks_;
  Messenger& messenger_;
  std::size_t heap_bytes_;
  /// Large, placed, and then each node's small blocks.
  std::vector<Area> areas_;
};

}  // namespace edgedsm

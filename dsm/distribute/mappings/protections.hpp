// The protection that the program has given its shared memory. Every node keeps all of it, as a
// ceiling on what the protocol opens.
#pragma once

#include <vector>

#include "edgedsm/protocol.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// From `mmap`'s and `mprotect`'s flags.
Access access_of(int protection);
Access protection_at(const void* address);
/// Whether the range begins and ends on the edges of the DSM's pages, which `--block` can enlarge.
bool is_whole_pages(Bytes range);
/// On every node. It restricts only whole pages of the DSM's, and opens all that the range touches.
void protect(Bytes range, Access access);

/// Lets this node read and write a range while it lives, whatever its protection.
class Unprotected {
 public:
  explicit Unprotected(Bytes range);
  ~Unprotected();
  Unprotected(const Unprotected&) = delete;
  Unprotected& operator=(const Unprotected&) = delete;

 private:
  std::vector<std::pair<PageRun, Access>> lifted_;
};

}  // namespace edgedsm::distribute
#pragma GCC visibility pop

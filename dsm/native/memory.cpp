// In one process the shared heap is the C library's, and pages have no homes.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "edgedsm/edgedsm.h"
#include "native.hpp"

void* edsm_alloc(size_t bytes, const char* name, int /*placement*/) {
  constexpr size_t page_bytes = 4096;
  const size_t alignment = bytes >= page_bytes ? page_bytes : 16;
  void* block = nullptr;
  if (posix_memalign(&block, alignment, std::max<size_t>(bytes, 1)) != 0) {
    edgedsm::native::fail(fmt::format("out of memory: cannot allocate {} bytes for {}", bytes,
                                      name != nullptr ? name : "the program"));
  }
  return block;
}

void* edsm_malloc(size_t bytes) { return edsm_alloc(bytes, nullptr, EDSM_FIRST_TOUCH); }
void edsm_free(void* block) { std::free(block); }
void edsm_place(void* /*address*/, size_t /*bytes*/, int /*node*/) {}
void edsm_prefetch(const void* /*address*/, size_t /*bytes*/) {}

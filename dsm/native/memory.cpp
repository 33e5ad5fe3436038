// In one process the shared heap is the C library's, and pages have no homes.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "detector.hpp"
#include "edgedsm/edgedsm.h"
#include "native.hpp"

void* edsm_alloc(size_t bytes, const char* name, int /*placement*/) {
  namespace detector = edgedsm::native::detector;
  constexpr size_t page_bytes = 4096;
  const size_t alignment = bytes >= page_bytes ? page_bytes : 16;
  void* block = nullptr;
  const size_t whole = std::max<size_t>(bytes, 1) + detector::label_bytes;
  if (whole < bytes || posix_memalign(&block, alignment, whole) != 0) {
    edgedsm::native::fail(fmt::format("out of memory: cannot allocate {} bytes for {}", bytes,
                                      name != nullptr ? name : "the program"));
  }
  // The DSM never reads a lock's bytes, so a program may get by there without zeroing them.
  if (bytes < page_bytes) std::memset(block, 0, bytes);
  detector::label(block, whole, name);
  return block;
}

void* edsm_malloc(size_t bytes) { return edsm_alloc(bytes, nullptr, EDSM_FIRST_TOUCH); }
void edsm_free(void* block) { std::free(block); }
void edsm_place(void* /*address*/, size_t /*bytes*/, int /*node*/) {}
void edsm_prefetch(const void* /*address*/, size_t /*bytes*/) {}

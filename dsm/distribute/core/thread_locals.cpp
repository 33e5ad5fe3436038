#include "core/thread_locals.hpp"

#include <link.h>

#include <cstring>

#include "base/bytes.hpp"
#include "core/core.hpp"
#include "edgedsm/edgedsm.h"

thread_local char* edgedsm_thread_pointer = nullptr;

namespace edgedsm::distribute {
namespace {

struct Segment {
  const void* image = nullptr;
  std::size_t initialised_bytes = 0;
  std::size_t bytes = 0;
  std::size_t alignment = 1;
  /// How far a real copy starts from a multiple of the alignment, and from the thread pointer.
  std::size_t misalignment = 0;
  std::ptrdiff_t from_thread_pointer = 0;
};

/// The loader lists the executable first.
int describe_segment(dl_phdr_info* program, std::size_t, void* result) {
  for (const Elf64_Phdr& header : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
    if (header.p_type != PT_TLS) continue;
    *static_cast<Segment*>(result) = {
        reinterpret_cast<const void*>(program->dlpi_addr + header.p_vaddr),
        header.p_filesz,
        header.p_memsz,
        header.p_align,
        reinterpret_cast<std::uintptr_t>(program->dlpi_tls_data) % header.p_align,
        static_cast<char*>(program->dlpi_tls_data) -
            static_cast<char*>(__builtin_thread_pointer())};
  }
  return 1;
}

const Segment thread_local_segment = [] {
  Segment segment;
  dl_iterate_phdr(describe_segment, &segment);
  return segment;
}();

}  // namespace

void ThreadLocals::reset(int node) {
  const Segment& segment = thread_local_segment;
  if (segment.bytes == 0) return;
  if (block_ == nullptr) {
    block_ = edsm_alloc(segment.bytes + 2 * segment.alignment, "thread-locals", node);
    copy_ = reinterpret_cast<char*>(
        round_up(reinterpret_cast<std::uintptr_t>(block_), segment.alignment) +
        segment.misalignment);
  }
  std::memcpy(copy_, segment.image, segment.initialised_bytes);
  std::memset(copy_ + segment.initialised_bytes, 0, segment.bytes - segment.initialised_bytes);
}

void ThreadLocals::use() const {
  if (copy_ != nullptr) edgedsm_thread_pointer = copy_ - thread_local_segment.from_thread_pointer;
}

void ThreadLocals::free() {
  edsm_free(block_);
  *this = {};
}

}  // namespace edgedsm::distribute

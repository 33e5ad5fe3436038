#include <sys/mman.h>

#include "base/failure.hpp"
#include "edgedsm/pages.hpp"
#include "linux/memory/protection.hpp"
#include "multiedge/descriptor.hpp"

namespace edgedsm {

Reservation::Reservation(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  multiedge::checked(
      start == MAP_FAILED ? -1 : 0,
      "cannot reserve address space; raise `ulimit -v` and `ulimit -d`, or lower --heap");
  // Sparse tables would take 2 MiB for each entry that is used.
  madvise(start, bytes, MADV_NOHUGEPAGE);
  madvise(start, bytes, MADV_DONTDUMP);
  bytes_ = {static_cast<std::byte*>(start), bytes};
}

Reservation::~Reservation() { munmap(bytes_.data(), bytes_.size()); }

void Reservation::expect_dense_use() {
  constexpr std::size_t small_part = 4 << 20;
  if (bytes_.size() > small_part)
    madvise(&bytes_[small_part], bytes_.size() - small_part, MADV_HUGEPAGE);
}

void Reservation::clear() {
  if (madvise(bytes_.data(), bytes_.size(), MADV_DONTNEED) != 0) fail_errno("madvise");
}

void Reservation::trim(std::span<std::byte> part) const {
  const auto offset = static_cast<std::size_t>(part.data() - bytes_.data());
  const std::size_t first = (offset + system_page_bytes - 1) / system_page_bytes;
  const std::size_t end = (offset + part.size()) / system_page_bytes;
  if (first < end) {
    madvise(&bytes_[first * system_page_bytes], (end - first) * system_page_bytes, MADV_DONTNEED);
  }
}

}  // namespace edgedsm

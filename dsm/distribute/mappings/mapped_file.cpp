#include "mappings/mapped_file.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/failure.hpp"
#include "linux/next_symbol.hpp"

namespace edgedsm::distribute {
namespace {

using Unit = std::array<std::byte, mapping_unit>;
constexpr Unit zero_unit{};

/// Touching a page beyond the file's end would raise SIGBUS. This call reads its set of signals
/// before it looks at its first argument, and so fails in one way or the other.
bool is_readable(const std::byte* address) {
  // The zeros keep the wrapper from taking leftovers in the last registers for shared addresses.
  EDGEDSM_NEXT(syscall)(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(std::uint64_t), 0L, 0L);
  return errno != EFAULT;
}

/// Gives `target` the bytes in which `source` differs from `base`, and no others, which another
/// thread may be writing. Makes `twin` equal to what it has read, if there is one.
void merge_unit(const std::byte* source, const std::byte* base, std::byte* target,
                std::byte* twin) {
  if (std::memcmp(source, base, mapping_unit) == 0) return;
  Unit changed;
  std::memcpy(changed.data(), source, mapping_unit);
  for (std::size_t at = 0; at < mapping_unit; ++at) {
    if (changed[at] != base[at]) static_cast<volatile std::byte*>(target)[at] = changed[at];
  }
  if (twin != nullptr) std::ranges::copy(changed, twin);
}

std::byte* mapped_or_null(void* result) {
  return result != MAP_FAILED ? static_cast<std::byte*>(result) : nullptr;
}

}  // namespace

bool is_zeros(const std::byte* unit) {
  return std::memcmp(unit, zero_unit.data(), mapping_unit) == 0;
}

std::shared_ptr<MappedFile> MappedFile::open(int descriptor, off_t start, std::size_t bytes,
                                             bool shared) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return nullptr;
  std::byte* const view = mapped_or_null(
      mmap(nullptr, bytes, PROT_READ, shared ? MAP_SHARED : MAP_PRIVATE, descriptor, start));
  if (view == nullptr) return nullptr;
  return std::shared_ptr<MappedFile>(new MappedFile({view, bytes}, start, status));
}

MappedFile::~MappedFile() {
  const int error = errno;
  munmap(view_.data(), view_.size());
  if (twin_ != nullptr) munmap(twin_, view_.size());
  errno = error;
}

bool MappedFile::may_write() {
  return mprotect(view_.data(), view_.size(), PROT_READ | PROT_WRITE) == 0;
}

void MappedFile::take_writes() {
  twin_ = mapped_or_null(mmap(nullptr, view_.size(), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (twin_ == nullptr) fail_errno("no room for the twin of a mapped file");
}

bool MappedFile::grow_to(std::size_t bytes) {
  if (bytes <= view_.size()) return true;
  std::byte* const view = mapped_or_null(mremap(view_.data(), view_.size(), bytes, MREMAP_MAYMOVE));
  if (view == nullptr) return false;
  if (twin_ != nullptr) {
    twin_ = mapped_or_null(mremap(twin_, view_.size(), bytes, MREMAP_MAYMOVE));
    if (twin_ == nullptr) fail_errno("no room for the twin of a mapped file");
  }
  view_ = {view, bytes};
  return true;
}

bool MappedFile::punch_hole(std::size_t offset, std::size_t bytes) {
  return madvise(&view_[offset], bytes, MADV_REMOVE) == 0;
}

bool MappedFile::sync(std::size_t offset, std::size_t bytes, int flags) {
  return msync(&view_[offset], bytes, flags) == 0;
}

std::size_t MappedFile::measure() {
  const auto is_backed = [&](std::size_t unit) {
    return unit < view_.size() / mapping_unit && is_readable(&view_[unit * mapping_unit]);
  };
  std::size_t low = backed_bytes_ / mapping_unit;
  if ((low != 0 && !is_backed(low - 1)) || is_backed(low)) {
    low = 0;
    for (std::size_t high = view_.size() / mapping_unit; low < high;) {
      const std::size_t middle = (low + high) / 2;
      is_backed(middle) ? low = middle + 1 : high = middle;
    }
  }
  backed_bytes_ = low * mapping_unit;
  most_backed_bytes_ = std::max(most_backed_bytes_, backed_bytes_);
  return backed_bytes_;
}

bool MappedFile::has_shrunk() {
  const std::size_t earlier = backed_bytes_;
  return measure() < earlier;
}

bool MappedFile::note_status(const struct stat& now) {
  const struct stat earlier = std::exchange(status_, now);
  return earlier.st_size != now.st_size || earlier.st_mtim.tv_sec != now.st_mtim.tv_sec ||
         earlier.st_mtim.tv_nsec != now.st_mtim.tv_nsec;
}

void MappedFile::load(std::size_t offset, Bytes copy, bool copy_is_zeros) {
  const std::size_t backed = measure();
  const std::size_t end = std::min(offset + copy.size(), most_backed_bytes_);
  for (std::size_t at = offset; at < end; at += mapping_unit) {
    const std::byte* const source = at < backed ? &view_[at] : zero_unit.data();
    std::byte* const target = &copy[at - offset];
    std::byte* const twin = twin_ != nullptr ? twin_ + at : nullptr;
    if (!copy_is_zeros) {
      merge_unit(source, twin != nullptr ? twin : target, target, twin);
    } else if (!is_zeros(source)) {
      std::memcpy(target, source, mapping_unit);
      if (twin != nullptr) std::memcpy(twin, target, mapping_unit);
    } else if (twin != nullptr && !is_zeros(twin)) {
      std::memset(twin, 0, mapping_unit);
    }
  }
}

void MappedFile::store(std::size_t offset, ConstBytes copy) {
  const std::size_t end = std::min(offset + copy.size(), measure());
  for (std::size_t at = offset; at < end; at += mapping_unit)
    merge_unit(&copy[at - offset], twin_ + at, &view_[at], twin_ + at);
}

}  // namespace edgedsm::distribute

#include "driver/kernel_memory.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <stdexcept>

// For the headers of Linux before 5.14, and of glibc before 2.35.
#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

namespace multiedge {
namespace {

// UFFDIO_MOVE, which is newer than some systems' headers.
struct Move {
  std::uint64_t target;
  std::uint64_t source;
  std::uint64_t bytes;
  std::uint64_t mode;
  std::int64_t moved;
};
constexpr unsigned long move_request = _IOWR(UFFDIO, 0x05, Move);
constexpr std::uint64_t move_feature = 1 << 16;
constexpr std::uint64_t wake_nobody = 1;

/// Has the kernel fault the pages in, which gives an error where a load or store would crash.
bool is_accessible(std::uint64_t address, std::uint64_t bytes, Regions::Access access) {
  if (address + bytes < address) return false;
  const std::uint64_t start = address - address % static_cast<std::uint64_t>(getpagesize());
  return bytes == 0 ||
         madvise(reinterpret_cast<void*>(start), address + bytes - start,
                 access == Regions::Access::read ? MADV_POPULATE_READ : MADV_POPULATE_WRITE) == 0;
}

}  // namespace

KernelPageMover::KernelPageMover()
    : faults_(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY)),
              "--copy-mode map needs userfaultfd") {
  uffdio_api api{.api = UFFD_API, .features = move_feature};
  checked(ioctl(faults_.get(), UFFDIO_API, &api),
          "--copy-mode map needs UFFDIO_MOVE, which came in Linux 6.8");
  if (getpagesize() != page_bytes) throw std::runtime_error("--copy-mode map needs 4 KiB pages");
}

void KernelPageMover::add(Bytes memory) {
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  const std::uintptr_t start = (address + page_bytes - 1) / page_bytes * page_bytes;
  const std::uintptr_t end = (address + memory.size()) / page_bytes * page_bytes;
  if (end <= start) return;
  // A target must be registered. No page is ever write-protected, so this mode raises no faults.
  // Memory that the kernel turns down is copied to, as `remapped_bytes` shows.
  uffdio_register range{.range = {start, end - start}, .mode = UFFDIO_REGISTER_MODE_WP};
  ioctl(faults_.get(), UFFDIO_REGISTER, &range);
}

std::size_t KernelPageMover::move(std::byte* target, ConstBytes staged) const {
  Move request{reinterpret_cast<std::uintptr_t>(target),
               reinterpret_cast<std::uintptr_t>(staged.data()),
               staged.size() / page_bytes * page_bytes, wake_nobody, 0};
  if (request.bytes == 0 || (request.target | request.source) % page_bytes != 0) return 0;
  if (ioctl(faults_.get(), move_request, &request) != 0 && request.moved == -EEXIST) {
    // Pages are moved only into a hole. The error also shows that this memory can take them.
    madvise(target, request.bytes, MADV_DONTNEED);
    request.moved = 0;
    ioctl(faults_.get(), move_request, &request);
  }
  return static_cast<std::size_t>(std::max<std::int64_t>(request.moved, 0));
}

void open_address_space(Regions& regions) {
  if (!is_accessible(reinterpret_cast<std::uintptr_t>(&regions), 1, Regions::Access::write)) {
    throw std::runtime_error("--any-address needs MADV_POPULATE_WRITE, which came in Linux 5.14");
  }
  regions.allow_any_address(is_accessible);
}

}  // namespace multiedge

// Protection by userfaultfd: an unmapped page raises SIGBUS, and so does a write-protected one.
// Access is kept in page table entries, so any pattern of it costs one mapping.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <limits>

#include "base/failure.hpp"
#include "linux/memory/newer_kernel.hpp"
#include "linux/memory/protection.hpp"
#include "multiedge/descriptor.hpp"

namespace edgedsm {
namespace {

uffdio_range range_of(Bytes view) {
  return {reinterpret_cast<std::uintptr_t>(view.data()), view.size()};
}

class Uffd final : public Protection {
 public:
  explicit Uffd(int memory_file)
      : uffd_(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY), "userfaultfd"),
        memory_file_(memory_file) {
    uffdio_api api{.api = UFFD_API,
                   .features = UFFD_FEATURE_SIGBUS | UFFD_FEATURE_MISSING_SHMEM |
                               UFFD_FEATURE_MINOR_SHMEM | UFFD_FEATURE_WP_HUGETLBFS_SHMEM};
    multiedge::checked(ioctl(uffd_.get(), UFFDIO_API, &api), "userfaultfd on shared memory");
    probe();
  }

  std::string_view name() const override { return "uffd"; }
  bool unmaps() const override { return true; }
  int signal() const override { return SIGBUS; }
  std::size_t max_runs() const override { return std::numeric_limits<std::size_t>::max(); }

  void adopt(Extent extent) override {
    if (!watch(extent.view)) fail_errno("UFFDIO_REGISTER");
    close(extent);
  }

  void close(Extent extent) override {
    if (madvise(extent.view.data(), extent.view.size(), MADV_DONTNEED) != 0) fail_errno("madvise");
  }

  void change(Extent extent, Access from, Access to) override {
    invariant(to != Access::none, "pages are closed by `close`, and not by `change`");
    if (from == Access::none) return map(extent, to);
    uffdio_writeprotect request{.range = range_of(extent.view),
                                .mode = to == Access::read ? UFFDIO_WRITEPROTECT_MODE_WP
                                                           : UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
    while (ioctl(uffd_.get(), UFFDIO_WRITEPROTECT, &request) != 0) {
      if (errno != EAGAIN) fail_errno("UFFDIO_WRITEPROTECT");
    }
    // On shared memory the kernel leaves the entries read-only, for each page to fault once more.
    // This is only a hint, and pays from a few pages on.
    if (to == Access::write && extent.view.size() >= 3 * system_page_bytes) {
      madvise(extent.view.data(), extent.view.size(), MADV_POPULATE_WRITE);
    }
  }

  std::size_t fill(Extent extent, ConstBytes bytes, Access access) override {
    uffdio_copy request{
        .dst = reinterpret_cast<std::uintptr_t>(extent.view.data()),
        .src = reinterpret_cast<std::uintptr_t>(bytes.data()),
        .len = bytes.size(),
        .mode = UFFDIO_COPY_MODE_DONTWAKE | (access == Access::read ? UFFDIO_COPY_MODE_WP : 0)};
    ioctl(uffd_.get(), UFFDIO_COPY, &request);
    return std::max<std::int64_t>(request.copy, 0);
  }

  void refresh(Extent extent, Access access) override { map(extent, access); }

  // No page of the view is ever write-protected, so it raises no signal. A read fault there now
  // maps its own page alone, where the kernel would otherwise map 15 neighbours too.
  void adopt_runtime_view(Bytes view) override {
    uffdio_register request{.range = range_of(view), .mode = UFFDIO_REGISTER_MODE_WP};
    if (ioctl(uffd_.get(), UFFDIO_REGISTER, &request) != 0) fail_errno("UFFDIO_REGISTER");
  }

  // These calls take two thirds of the time that the kernel's path for faults does.
  void populate(Bytes view, bool is_fresh) override {
    while (!view.empty()) {
      const std::int64_t done = is_fresh ? try_zero(view) : try_map(view, Access::write);
      if (done == (is_fresh ? -EEXIST : -EFAULT)) {
        is_fresh = !is_fresh;
      } else if (done > 0 || done == -EEXIST) {
        view = view.subspan(done > 0 ? done : system_page_bytes);
      } else {
        return;
      }
    }
  }

 private:
  bool watch(Bytes view) {
    uffdio_register request{.range = range_of(view),
                            .mode = UFFDIO_REGISTER_MODE_MISSING | UFFDIO_REGISTER_MODE_MINOR |
                                    UFFDIO_REGISTER_MODE_WP};
    return ioctl(uffd_.get(), UFFDIO_REGISTER, &request) == 0;
  }

  /// The bytes mapped, or a negative error number.
  std::int64_t try_map(Bytes view, Access access) {
    uffdio_continue request{.range = range_of(view),
                            .mode = UFFDIO_CONTINUE_MODE_DONTWAKE |
                                    (access == Access::read ? UFFDIO_CONTINUE_MODE_WP : 0)};
    ioctl(uffd_.get(), UFFDIO_CONTINUE, &request);
    return request.mapped > 0 ? request.mapped : -errno;
  }

  /// The same for pages that have no memory.
  std::int64_t try_zero(Bytes view) {
    uffdio_zeropage request{.range = range_of(view), .mode = UFFDIO_ZEROPAGE_MODE_DONTWAKE};
    ioctl(uffd_.get(), UFFDIO_ZEROPAGE, &request);
    return request.zeropage > 0 ? request.zeropage : -errno;
  }

  void map(Extent extent, Access access) {
    for (std::size_t done = 0; done < extent.view.size();) {
      const std::int64_t result = try_map(extent.view.subspan(done), access);
      if (result > 0) {
        done += result;
      } else if (result == -EEXIST) {
        done += system_page_bytes;
      } else if (result == -EFAULT) {  // a hole in the file
        if (fallocate(memory_file_, 0, static_cast<off_t>(extent.file_offset + done),
                      static_cast<off_t>(extent.view.size() - done)) != 0 &&
            errno != EINTR) {
          fail_errno("out of memory for shared pages");
        }
      } else if (result != -EAGAIN) {
        fail_errno("UFFDIO_CONTINUE");
      }
    }
  }

  /// No feature bit tells of write-protected mapping, so try it on a scratch page.
  void probe() {
    const multiedge::Descriptor file(memfd_create("edgedsm-probe", MFD_CLOEXEC), "memfd_create");
    const Reservation scratch(system_page_bytes);
    const Bytes view = scratch.bytes();
    const bool fails = fallocate(file.get(), 0, 0, system_page_bytes) != 0 ||
                       mmap(view.data(), view.size(), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_FIXED, file.get(), 0) == MAP_FAILED ||
                       !watch(view) || try_map(view, Access::read) < 0;
    multiedge::checked(fails ? -1 : 0, "userfaultfd with write-protected minor faults (Linux 6.4)");
  }

  multiedge::Descriptor uffd_;
  int memory_file_;
};

}  // namespace

std::unique_ptr<Protection> make_uffd_protection(int memory_file) {
  return std::make_unique<Uffd>(memory_file);
}

}  // namespace edgedsm

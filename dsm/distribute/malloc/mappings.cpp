// The program's own mappings. They lie in the shared heap, whose protection is the runtime's.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstring>

#include "malloc/callers.hpp"
#include "malloc/shared_blocks.hpp"

namespace edgedsm::distribute {
namespace {

[[noreturn]] void refuse(const char* what) {
  in_runtime([what](Runtime&) { fail_with("{} cannot work on shared memory", what); });
  __builtin_unreachable();
}

void* fail_mapping(int error) {
  errno = error;
  return MAP_FAILED;
}

bool is_page_range(const void* address, std::size_t bytes) {
  return heap_offset_of(address) % system_page_bytes == 0 &&
         bytes <= shared_stacks.bytes - heap_offset_of(address);
}

void unmap(void* address, std::size_t bytes) {
  const Bytes range(static_cast<std::byte*>(address), round_up(bytes, system_page_bytes));
  in_runtime([range](Runtime& runtime) { runtime.allocator.free_range(range); });
}

void* map_anonymous(std::size_t bytes) {
  if (bytes == 0) return fail_mapping(EINVAL);
  void* const block = allocate_slowly(bytes, 1, Contents::new_pages);
  return block != nullptr ? block : MAP_FAILED;
}

/// Other nodes cannot map the file, so they share a copy of it.
void* map_copy(std::size_t bytes, int file, off_t offset) {
  if (offset % system_page_bytes != 0) return fail_mapping(EINVAL);
  auto* const block = static_cast<char*>(map_anonymous(bytes));
  if (block == MAP_FAILED) return block;
  constexpr std::size_t step_bytes = 1 << 20;
  const std::size_t end = round_up(bytes, system_page_bytes);
  for (std::size_t done = 0; done < end;) {
    const ssize_t got = pread(file, block + done, std::min(step_bytes, end - done),
                              offset + static_cast<off_t>(done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) {
      const int error = errno;
      unmap(block, bytes);
      return fail_mapping(error);
    }
    done += std::max<ssize_t>(got, 0);
  }
  return block;
}

void* map(const void* caller, void* address, std::size_t bytes, int protection, int flags, int file,
          off_t offset) {
  const bool anonymous = (flags & MAP_ANONYMOUS) != 0;
  const bool fixed = (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0;
  // On one node, only the heap's own addresses need care.
  const bool needs_heap =
      fixed ? is_in_heap(address) || this_node.nodes > 1 : anonymous || this_node.nodes > 1;
  if (!wants_shared(caller) || !needs_heap) {
    return reinterpret_cast<void*>(
        syscall(SYS_mmap, address, bytes, protection, flags, file, offset));
  }
  if (fixed) refuse("mmap at a fixed address");
  if ((protection & PROT_EXEC) != 0) refuse("mmap with PROT_EXEC");
  if (anonymous) return map_anonymous(bytes);
  if ((flags & MAP_SHARED) != 0 && (protection & PROT_WRITE) != 0)
    refuse("mmap of a file with MAP_SHARED and PROT_WRITE");
  return map_copy(bytes, file, offset);
}

void* remap(void* old, std::size_t old_bytes, std::size_t bytes, int flags) {
  if ((flags & ~MREMAP_MAYMOVE) != 0) refuse("mremap with any flag but MREMAP_MAYMOVE");
  if (!is_page_range(old, old_bytes) || bytes == 0) return fail_mapping(EINVAL);
  const std::size_t held = round_up(old_bytes, system_page_bytes);
  if (bytes <= held) {
    const std::size_t kept = round_up(bytes, system_page_bytes);
    unmap(static_cast<char*>(old) + kept, held - kept);
    return old;
  }
  void* const moved = flags != 0 ? map_anonymous(bytes) : fail_mapping(ENOMEM);
  if (moved == MAP_FAILED) return moved;
  std::memcpy(moved, old, held);
  unmap(old, held);
  return moved;
}

/// The runtime makes these calls on the heap too, but never on a shared stack.
[[gnu::always_inline]] inline bool is_programs(const void* address) {
  return in_program() && is_shared(address);
}

}  // namespace
}  // namespace edgedsm::distribute

using namespace edgedsm::distribute;

extern "C" {

void* mmap(void* address, std::size_t bytes, int protection, int flags, int file,
           off_t offset) noexcept {
  return map(__builtin_return_address(0), address, bytes, protection, flags, file, offset);
}

void* mmap64(void* address, std::size_t bytes, int protection, int flags, int file,
             off64_t offset) noexcept {
  return map(__builtin_return_address(0), address, bytes, protection, flags, file, offset);
}

int munmap(void* address, std::size_t bytes) noexcept {
  if (!is_in_heap(address)) return static_cast<int>(syscall(SYS_munmap, address, bytes));
  if (!is_page_range(address, bytes) || bytes == 0) {
    errno = EINVAL;
    return -1;
  }
  unmap(address, bytes);
  return 0;
}

void* mremap(void* old, std::size_t old_bytes, std::size_t bytes, int flags, ...) noexcept {
  if (is_in_heap(old)) return remap(old, old_bytes, bytes, flags);
  va_list rest;
  va_start(rest, flags);
  void* const target = (flags & MREMAP_FIXED) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  return reinterpret_cast<void*>(syscall(SYS_mremap, old, old_bytes, bytes, flags, target));
}

int mprotect(void* address, std::size_t bytes, int protection) noexcept {
  if (!is_programs(address))
    return static_cast<int>(syscall(SYS_mprotect, address, bytes, protection));
  if (protection != (PROT_READ | PROT_WRITE))
    refuse("mprotect to anything but PROT_READ | PROT_WRITE");
  return 0;
}

int madvise(void* address, std::size_t bytes, int advice) noexcept {
  if (!is_programs(address)) return static_cast<int>(syscall(SYS_madvise, address, bytes, advice));
  // Other advice changes nothing that the program can read.
  if (advice == MADV_DONTNEED || advice == MADV_REMOVE)
    std::memset(address, 0, edgedsm::round_up(bytes, system_page_bytes));
  return 0;
}

int msync(void* address, std::size_t bytes, int flags) {
  return is_programs(address) ? 0 : static_cast<int>(syscall(SYS_msync, address, bytes, flags));
}

// <sys/mman.h> says that mlock reads nothing there, so GCC would take the bytes for uninitialised.
int own_mlock(const void* address, std::size_t bytes) noexcept __asm__("mlock");
int own_mlock(const void* address, std::size_t bytes) noexcept {
  return is_programs(address) ? 0 : static_cast<int>(syscall(SYS_mlock, address, bytes));
}

}  // extern "C"

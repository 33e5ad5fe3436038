// The program's own mappings. They lie in the shared heap, whose protection is the runtime's.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>

#include "malloc/callers.hpp"
#include "malloc/shared_blocks.hpp"
#include "mappings/operations.hpp"

namespace edgedsm::distribute {
namespace {

constexpr int dont_need_locked = 24;  // MADV_DONTNEED_LOCKED, which older headers lack

void* fail_mapping(int error) {
  errno = error;
  return MAP_FAILED;
}

/// Empty unless it starts on a page and is all shared memory.
std::optional<Bytes> page_range(void* address, std::size_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(address) % mapping_unit != 0 || bytes > shared_stacks.bytes)
    return std::nullopt;
  const Bytes range(static_cast<std::byte*>(address), round_up(bytes, mapping_unit));
  if (!this_node.runtime->memory.pages_of(address, range.size())) return std::nullopt;
  return range;
}

/// Gives what `step(table)` does. Waiting in the runtime changes `errno`, and a success must not.
auto with_table(const auto& step) {
  const int earlier = errno;
  std::invoke_result_t<decltype(step), MappingTable&> result{};
  int error = 0;
  MappingTable::visit([&](MappingTable& table) {
    result = step(table);
    error = errno;
  });
  errno = result ? earlier : error;
  return result;
}

/// For the calls that give zero or -1: `step(table, range)` gives whether it has succeeded.
int on_range(void* address, std::size_t bytes, const auto& step) {
  const std::optional<Bytes> range = page_range(address, bytes);
  if (!range) {
    errno = EINVAL;
    return -1;
  }
  return with_table([&](MappingTable& table) { return step(table, *range); }) ? 0 : -1;
}

void* map(const void* caller, void* address, std::size_t bytes, int protection, int flags, int file,
          off_t offset) {
  const bool anonymous = (flags & MAP_ANONYMOUS) != 0;
  const bool fixed = (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0;
  const bool runs_code = (protection & PROT_EXEC) != 0;
  // On one node, only the heap's own addresses need care.
  const bool needs_heap =
      this_node.nodes > 1 || (fixed ? is_shared(address) : anonymous && !runs_code);
  if (!wants_shared(caller) || !needs_heap) {
    return reinterpret_cast<void*>(
        syscall(SYS_mmap, address, bytes, protection, flags, file, offset));
  }
  if (runs_code && this_node.nodes > 1) refuse_mapping("mmap with PROT_EXEC");
  if (bytes == 0 || offset % mapping_unit != 0 || (flags & MAP_TYPE) == 0 ||
      (fixed && reinterpret_cast<std::uintptr_t>(address) % mapping_unit != 0)) {
    return fail_mapping(EINVAL);
  }
  if (bytes > shared_stacks.bytes) return fail_mapping(ENOMEM);
  if (fixed && !is_shared(address))
    refuse_mapping("mmap at a fixed address of the program's choice");
  if ((flags & MAP_FIXED_NOREPLACE) != 0) return fail_mapping(EEXIST);
  const MapRequest request{fixed ? static_cast<std::byte*>(address) : nullptr,
                           round_up(bytes, mapping_unit),
                           protection,
                           flags,
                           file,
                           offset};
  const bool is_private = (flags & MAP_TYPE) == MAP_PRIVATE;
  void* made = nullptr;
  if (anonymous && is_private && !fixed && (protection & PROT_WRITE) != 0) {
    made = allocate_slowly(request.bytes, 1, Contents::new_pages);
  } else {
    if (!anonymous || !is_private) MappingTable::begin_use();
    made = with_table([&](MappingTable& table) {
      return anonymous ? map_anonymous(table, request) : map_file(table, request);
    });
  }
  return made != nullptr ? made : MAP_FAILED;
}

void* remap(void* address, std::size_t old_bytes, std::size_t bytes, int flags, void* target) {
  if ((flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED)) != 0 || old_bytes == 0)
    refuse_mapping("mremap that leaves the old mapping in place");
  const std::optional<Bytes> old = page_range(address, old_bytes);
  if (!old || bytes == 0 || bytes > shared_stacks.bytes || flags == MREMAP_FIXED)
    return fail_mapping(EINVAL);
  bytes = round_up(bytes, mapping_unit);
  if (target == nullptr && bytes <= old->size()) {
    if (bytes < old->size()) munmap(&(*old)[bytes], old->size() - bytes);
    return address;
  }
  if (flags == 0) return fail_mapping(ENOMEM);
  auto* const fixed = static_cast<std::byte*>(target);
  if (fixed != nullptr && fixed < old->data() + old->size() && old->data() < fixed + bytes)
    return fail_mapping(EINVAL);
  void* const moved =
      with_table([&](MappingTable& table) { return move_mapping(table, *old, bytes, fixed); });
  return moved != nullptr ? moved : MAP_FAILED;
}

/// The runtime makes these calls on the heap too, but never on a shared stack.
[[gnu::always_inline]] inline bool is_programs(const void* address) {
  return in_program() && is_shared(address);
}

}  // namespace
}  // namespace edgedsm::distribute

using namespace edgedsm::distribute;
using edgedsm::Bytes;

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
  if (!is_in_heap(address) && !is_programs(address))
    return static_cast<int>(syscall(SYS_munmap, address, bytes));
  return on_range(address, bytes, [](MappingTable& table, Bytes range) {
    unmap(table, range);
    errno = EINVAL;
    return !range.empty();
  });
}

void* mremap(void* old, std::size_t old_bytes, std::size_t bytes, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* const target = (flags & MREMAP_FIXED) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  if (is_in_heap(old)) return remap(old, old_bytes, bytes, flags, target);
  if (is_programs(target)) refuse_mapping("mremap of private memory to a fixed address");
  return reinterpret_cast<void*>(syscall(SYS_mremap, old, old_bytes, bytes, flags, target));
}

int mprotect(void* address, std::size_t bytes, int protection) noexcept {
  if (!is_programs(address))
    return static_cast<int>(syscall(SYS_mprotect, address, bytes, protection));
  if ((protection & PROT_EXEC) != 0 && this_node.nodes > 1)
    refuse_mapping("mprotect with PROT_EXEC");
  return on_range(address, bytes, [protection](MappingTable& table, Bytes range) {
    return change_protection(table, range, protection);
  });
}

int madvise(void* address, std::size_t bytes, int advice) noexcept {
  if (!is_programs(address)) return static_cast<int>(syscall(SYS_madvise, address, bytes, advice));
  // Other advice changes nothing that the program can read.
  if (advice != MADV_DONTNEED && advice != dont_need_locked && advice != MADV_REMOVE) return 0;
  return on_range(address, bytes, [advice](MappingTable& table, Bytes range) {
    return drop_contents(table, range, advice == MADV_REMOVE);
  });
}

int msync(void* address, std::size_t bytes, int flags) {
  if (!is_programs(address)) return static_cast<int>(syscall(SYS_msync, address, bytes, flags));
  return on_range(address, bytes, [flags](MappingTable& table, Bytes range) {
    return sync_mapping(table, range, flags);
  });
}

// <sys/mman.h> says that mlock reads nothing there, so GCC would take the bytes for uninitialised.
int own_mlock(const void* address, std::size_t bytes) noexcept __asm__("mlock");
int own_mlock(const void* address, std::size_t bytes) noexcept {
  return is_programs(address) ? 0 : static_cast<int>(syscall(SYS_mlock, address, bytes));
}

}  // extern "C"

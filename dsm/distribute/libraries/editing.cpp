#include "libraries/editing.hpp"

#include <sys/mman.h>

#include "base/bytes.hpp"
#include "core/core.hpp"

namespace edgedsm::distribute {

namespace {
constexpr std::uintptr_t page_bytes = 4096;
}

void while_writable(Bytes range, int protection, const std::function<void()>& change) {
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(range.data()) % page_bytes;
  const auto protect = [&](int wanted) {
    if (mprotect(range.data() - into_page, range.size() + into_page, wanted) != 0)
      fail_errno("cannot adapt a shared library to the DSM");
  };
  protect(protection | PROT_WRITE);
  change();
  protect(protection);
}

void while_relocating(const LoadedObject& object, const std::function<void()>& change) {
  const Elf64_Phdr* const header = object.segment(PT_GNU_RELRO);
  // The loader leaves the last page writable if the part ends in the middle of it.
  const std::size_t past_last_page =
      header != nullptr ? (header->p_vaddr + header->p_memsz) % page_bytes : 0;
  if (header == nullptr || header->p_memsz <= past_last_page) return change();
  while_writable(object.memory_of(*header).first(header->p_memsz - past_last_page), PROT_READ,
                 change);
}

void bind(const LoadedObject& object, const Elf64_Rela& relocation, const void* address) {
  std::byte* const target = object.dynamic().target(relocation);
  // The executable's statics are shared already, and are node 0's.
  if (is_shared(target) && this_node.number != 0) return;
  const std::uintptr_t value = reinterpret_cast<std::uintptr_t>(address) + relocation.r_addend;
  while_relocating(object, [&] { std::memcpy(target, &value, sizeof value); });
}

void rebind(const LoadedObject& object,
            std::initializer_list<std::pair<std::string_view, void*>> replacements) {
  const DynamicSection dynamic = object.dynamic();
  for (const auto table : {dynamic.relocations(), dynamic.function_relocations()}) {
    for (const Elf64_Rela& relocation : table) {
      const std::string_view symbol = dynamic.symbol(relocation);
      for (const auto& [name, address] : replacements) {
        if (name == symbol) bind(object, relocation, address);
      }
    }
  }
}

Bytes map_near(Bytes code, std::size_t bytes, std::size_t reach_bytes) {
  constexpr std::uintptr_t step = std::uintptr_t{1} << 20;
  const auto begin = reinterpret_cast<std::uintptr_t>(code.data());
  const std::uintptr_t end = begin + code.size();
  const auto map_at = [bytes](std::uintptr_t address) {
    return mmap(reinterpret_cast<void*>(address), bytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  };
  void* room = MAP_FAILED;
  // Below it first, since `dlopen` will place the next library above.
  for (std::uintptr_t at = (begin - bytes) / step * step;
       room == MAP_FAILED && end - at < reach_bytes; at -= step)
    room = map_at(at);
  for (std::uintptr_t at = round_up(end, step);
       room == MAP_FAILED && at + bytes - begin < reach_bytes; at += step)
    room = map_at(at);
  if (room == MAP_FAILED) fail_errno("there is no room beside a shared library for its patches");
  return {static_cast<std::byte*>(room), bytes};
}

}  // namespace edgedsm::distribute

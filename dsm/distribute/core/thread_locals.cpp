#include "core/thread_locals.hpp"

#include <cstring>

#include "base/bytes.hpp"
#include "core/core.hpp"
#include "core/libraries.hpp"
#include "edgedsm/edgedsm.h"
#include "linux/next_symbol.hpp"
#include "linux/preserving_call.hpp"

thread_local char* edgedsm_thread_pointer = nullptr;

/// The loader's name for a thread-local.
struct ThreadLocalName {
  std::size_t module;
  std::size_t offset;
};
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void* __tls_get_addr(const ThreadLocalName* name);

namespace edgedsm::distribute {
namespace {

constinit thread_local ThreadLocals* current_locals = nullptr;
/// The parts of `current_locals` for the first few modules, as far as they have been looked up.
[[gnu::used]] constinit thread_local std::array<char*, 32> known_parts __asm__(
    "edgedsm_known_parts"){};

/// Where the C library keeps the calling thread's copy.
char* real_part(const Library& library) {
  return on_private_stack([name = ThreadLocalName{library.object.dlpi_tls_modid, 0}] {
    return static_cast<char*>(EDGEDSM_NEXT(__tls_get_addr)(&name));
  });
}

const Elf64_Phdr& segment_of(const Library& library) { return *library.object.segment(PT_TLS); }

void initialise(const Library& library, char* values) {
  const Elf64_Phdr& segment = segment_of(library);
  std::memcpy(values, library.object.memory_of(segment).data(), segment.p_filesz);
  std::memset(values + segment.p_filesz, 0, segment.p_memsz - segment.p_filesz);
}

const Library& executable() { return libraries.all().front(); }

[[gnu::noinline]] void* look_up(const ThreadLocalName& name) {
  const Library* const library = libraries.of_module(name.module);
  if (library == nullptr || library->has_fixed_thread_locals || current_locals == nullptr)
    return EDGEDSM_NEXT(__tls_get_addr)(&name);
  char* const part = current_locals->part_of(*library);
  if (name.module < known_parts.size()) known_parts[name.module] = part;
  return part + name.offset;
}

}  // namespace

ThreadLocals* ThreadLocals::current() { return current_locals; }

ThreadLocals::Part ThreadLocals::make_part(const Library& library) const {
  const Elf64_Phdr& segment = segment_of(library);
  const std::size_t alignment = std::max<std::size_t>(segment.p_align, 1);
  const int error = errno;
  void* const block = edsm_alloc(segment.p_memsz + 2 * alignment, "thread-locals", node_);
  errno = error;
  auto* const values = reinterpret_cast<char*>(
      round_up(reinterpret_cast<std::uintptr_t>(block), alignment) + segment.p_vaddr % alignment);
  initialise(library, values);
  return {block, values};
}

char* ThreadLocals::part_of(const Library& library) {
  if (library.number == 0) return executable_.values;
  if (parts_ == nullptr) {
    parts_ = static_cast<Part*>(edsm_alloc(Libraries::most * sizeof(Part), "thread-locals", node_));
    std::uninitialized_value_construct_n(parts_, Libraries::most);
  }
  Part& part = parts_[library.number];
  if (part.block == nullptr) part = make_part(library);
  return part.values;
}

void ThreadLocals::reset(int node) {
  if (key_values != nullptr) edsm_free(std::exchange(key_values, nullptr));
  if (executable_.block == nullptr) {
    node_ = node;
    executable_ = make_part(executable());
    return;
  }
  for (const Library& library : libraries.all()) {
    if (library.number == 0 || (parts_ != nullptr && parts_[library.number].block != nullptr))
      initialise(library, part_of(library));
  }
}

void ThreadLocals::use() {
  leave();
  current_locals = this;
  edgedsm_thread_pointer = static_cast<char*>(__builtin_thread_pointer()) +
                           (executable_.values - real_part(executable()));
  for (const Library& library : libraries.all()) {
    if (library.has_fixed_thread_locals)
      std::memcpy(real_part(library), part_of(library), segment_of(library).p_memsz);
  }
}

void ThreadLocals::leave() {
  if (current_locals == nullptr) return;
  for (const Library& library : libraries.all()) {
    if (library.has_fixed_thread_locals)
      std::memcpy(current_locals->part_of(library), real_part(library),
                  segment_of(library).p_memsz);
  }
  current_locals = nullptr;
  known_parts = {};
}

void ThreadLocals::free() {
  edsm_free(executable_.block);
  for (const Part& part : std::span(parts_, parts_ != nullptr ? Libraries::most : 0))
    edsm_free(part.block);
  edsm_free(parts_);
  edsm_free(key_values);
  *this = {};
}

}  // namespace edgedsm::distribute

using namespace edgedsm::distribute;

extern "C" {

// Older compilers call it with the stack misaligned.
#ifdef __x86_64__
[[gnu::force_align_arg_pointer]]
#endif
// NOLINTNEXTLINE(bugprone-reserved-identifier)
void* __tls_get_addr(const ThreadLocalName* name) {
  char* const known = name->module < known_parts.size() ? known_parts[name->module] : nullptr;
  return known != nullptr ? known + name->offset : look_up(*name);
}

/// The assembler adds a call of this to each of `__tls_get_addr`, because the linker of an
/// executable replaces that one by a use of the real thread pointer.
void* edgedsm_shared_thread_local(char* address) {
  if (current_locals == nullptr || is_shared(address)) return address;
  char* const real_pointer = static_cast<char*>(__builtin_thread_pointer());
  const std::ptrdiff_t shift = edgedsm_thread_pointer - real_pointer;
  // The executable's own lie next to the thread pointer, and some code asks for that itself.
  const char* const own = current_locals->part_of(executable()) - shift;
  if (address >= std::min<const char*>(own, real_pointer) &&
      address <= std::max<const char*>(own + segment_of(executable()).p_memsz, real_pointer))
    return address + shift;
  for (const Library& library : libraries.all()) {
    if (library.object.dlpi_tls_modid == 0 || library.has_fixed_thread_locals) continue;
    const std::size_t offset = address - real_part(library);
    if (offset < segment_of(library).p_memsz) return current_locals->part_of(library) + offset;
  }
  return address;
}

}  // extern "C"

#ifdef __aarch64__
extern "C" {

/// The loader's function, or ours, returns the variable's distance from the real thread pointer.
struct TlsDescriptor {
  std::ptrdiff_t (*function)(const TlsDescriptor*);
  /// Ours has no pointer here, since a descriptor may lie among the shared statics.
  std::uint32_t module;
  std::uint32_t offset;
};
[[gnu::visibility("hidden")]] std::ptrdiff_t edgedsm_descriptor_function(const TlsDescriptor*);

/// Replaces the descriptor's address by its variable's.
[[gnu::visibility("hidden"), gnu::used]] void edgedsm_look_up_descriptor(void*& slot) {
  const auto& descriptor = *static_cast<const TlsDescriptor*>(slot);
  slot = look_up({descriptor.module, descriptor.offset});
}

}  // extern "C"

asm(EDGEDSM_PRESERVING_ENTRY("edgedsm_after_unknown_part", "edgedsm_look_up_descriptor", 0));
// It may change only x0, x30 and the flags.
asm(R"(
  .pushsection .text
  .hidden edgedsm_after_unknown_part
  .balign 4
  .type edgedsm_descriptor_function, %function
edgedsm_descriptor_function:
  hint 34
  sub sp, sp, 32
  stp x16, x30, [sp, 16]
  ldr w16, [x0, 8]
  cmp w16, 32
  b.hs 2f
  adrp x30, :gottprel:edgedsm_known_parts
  ldr x30, [x30, :gottprel_lo12:edgedsm_known_parts]
  add x16, x30, x16, lsl 3
  mrs x30, tpidr_el0
  ldr x16, [x30, x16]
  cbz x16, 2f
  ldr w0, [x0, 12]
  add x0, x16, x0
1:
  mrs x30, tpidr_el0
  sub x0, x0, x30
  ldp x16, x30, [sp, 16]
  add sp, sp, 32
  ret
2:
  str x0, [sp]
  bl edgedsm_after_unknown_part
  ldr x0, [sp]
  b 1b
  .size edgedsm_descriptor_function, . - edgedsm_descriptor_function
  .popsection
)");
static_assert(std::tuple_size_v<decltype(known_parts)> == 32, "the assembly has this number");

void edgedsm::distribute::redirect_descriptors(const Library& library) {
  const edgedsm::DynamicSection dynamic = library.object.dynamic();
  for (const auto table : {dynamic.relocations(), dynamic.function_relocations()}) {
    for (const Elf64_Rela& relocation : table) {
      if (ELF64_R_TYPE(relocation.r_info) != R_AARCH64_TLSDESC) continue;
      auto& descriptor = *reinterpret_cast<TlsDescriptor*>(dynamic.target(relocation));
      const char* const address =
          static_cast<char*>(__builtin_thread_pointer()) + descriptor.function(&descriptor);
      // One that belongs to a private library, such as libstdc++, stays as it is.
      for (const Library& owner : libraries.all()) {
        if (owner.object.dlpi_tls_modid == 0) continue;
        const std::size_t offset = address - real_part(owner);
        if (offset >= segment_of(owner).p_memsz) continue;
        descriptor = {edgedsm_descriptor_function,
                      static_cast<std::uint32_t>(owner.object.dlpi_tls_modid),
                      static_cast<std::uint32_t>(offset)};
      }
    }
  }
}
#else
void edgedsm::distribute::redirect_descriptors(const Library& /*library*/) {}
#endif

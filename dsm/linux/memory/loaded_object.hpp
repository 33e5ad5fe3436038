// The executable or a shared library, as the loader has mapped it.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

/// Writable variables, in whole system pages.
struct Statics {
  Bytes view;
  /// How much of them comes from the file; the rest starts as zeros.
  std::size_t initialised_bytes = 0;
};

/// The table in which an object tells the loader what to do with it.
class DynamicSection {
 public:
  DynamicSection(std::uintptr_t base, Elf64_Dyn* entries) : base_(base), entries_(entries) {}

  std::uintptr_t base() const { return base_; }
  /// Null if there is no such entry.
  Elf64_Dyn* entry(Elf64_Sxword tag) const;
  /// Zero if there is no such entry. The loader has added the load address to the addresses of the
  /// tables of symbols, names and relocations, but to no others.
  std::uintptr_t value(Elf64_Sxword tag) const;

  /// The names of the libraries that it needs.
  std::vector<std::string_view> needed() const;
  /// Empty if it has none.
  std::string_view own_name() const;

  /// Those of its data, and those of its table of library functions.
  std::span<const Elf64_Rela> relocations() const { return table(DT_RELA, DT_RELASZ); }
  std::span<const Elf64_Rela> function_relocations() const { return table(DT_JMPREL, DT_PLTRELSZ); }
  std::byte* target(const Elf64_Rela& relocation) const {
    return reinterpret_cast<std::byte*>(base_ + relocation.r_offset);
  }
  /// Whether it refers to a symbol whose name begins so.
  bool imports(std::string_view start) const;
  const char* symbol(const Elf64_Rela& relocation) const {
    return text(entry_of(relocation).st_name);
  }
  /// Whether it refers to something in another object.
  bool is_import(const Elf64_Rela& relocation) const {
    return ELF64_R_SYM(relocation.r_info) != 0 && entry_of(relocation).st_shndx == SHN_UNDEF;
  }

 private:
  std::span<const Elf64_Rela> table(Elf64_Sxword start, Elf64_Sxword size) const {
    return {reinterpret_cast<const Elf64_Rela*>(value(start)), value(size) / sizeof(Elf64_Rela)};
  }
  const Elf64_Sym& entry_of(const Elf64_Rela& relocation) const {
    return reinterpret_cast<const Elf64_Sym*>(value(DT_SYMTAB))[ELF64_R_SYM(relocation.r_info)];
  }
  const char* text(std::size_t offset) const {
    return reinterpret_cast<const char*>(value(DT_STRTAB)) + offset;
  }

  std::uintptr_t base_;
  Elf64_Dyn* entries_;
};

struct LoadedObject : dl_phdr_info {
  /// In the loader's order, so the executable comes first.
  static std::vector<LoadedObject> all();

  std::span<const Elf64_Phdr> segments() const { return {dlpi_phdr, dlpi_phnum}; }
  /// The first of that type, or null.
  const Elf64_Phdr* segment(Elf64_Word type) const;
  Bytes memory_of(const Elf64_Phdr& header) const {
    return {reinterpret_cast<std::byte*>(dlpi_addr + header.p_vaddr), header.p_memsz};
  }
  /// From the start of its first segment to the end of its last.
  Bytes image() const;
  /// Without its folder. Empty for the executable.
  std::string_view file_name() const;
  DynamicSection dynamic() const;
  /// Its writable segments, less the part that the loader makes read-only.
  std::vector<Statics> statics() const;
};

inline bool holds(ConstBytes range, const volatile void* address) {
  return reinterpret_cast<std::uintptr_t>(address) -
             reinterpret_cast<std::uintptr_t>(range.data()) <
         range.size();
}

}  // namespace edgedsm

// The definition that a wrapper of a library's function stands in front of.
//
// This reads the loader's tables itself. Before glibc 2.36, `dlsym(RTLD_NEXT)` gives the oldest
// version of a function, where a program would get the default one.
#pragma once

#include <link.h>
#include <sys/auxv.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(hidden)
namespace multiedge {

// AddressSanitizer calls some wrappers before it has mapped its shadow, without which checked code
// crashes. So these three are not checked, and call no function of a library.

/// The address in an entry of the object's dynamic section, or null.
template <class Table>
[[gnu::no_sanitize("address", "thread")]] const Table* dynamic_table(const link_map& object,
                                                                     Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != tag) continue;
    // The loader adds the load address to some of them, and only if the section is writable.
    const Elf64_Addr address = entry->d_un.d_ptr;
    return reinterpret_cast<const Table*>(address < object.l_addr ? address + object.l_addr
                                                                  : address);
  }
  return nullptr;
}

/// The object's default version of `name`, or an older one if it keeps only such, or null. An
/// object without a GNU hash table defines nothing, for our purposes.
[[gnu::no_sanitize("address", "thread")]] inline const Elf64_Sym* definition_in(
    const link_map& object, const char* name) {
  const auto* const header = dynamic_table<std::uint32_t>(object, DT_GNU_HASH);
  if (header == nullptr) return nullptr;
  const auto* const symbols = dynamic_table<Elf64_Sym>(object, DT_SYMTAB);
  const auto* const names = dynamic_table<char>(object, DT_STRTAB);
  const auto* const versions = dynamic_table<Elf64_Half>(object, DT_VERSYM);
  // Four words of header, a Bloom filter of 64-bit words, the buckets, and a hash for each symbol.
  const std::uint32_t* const buckets = header + 4 + std::size_t{2} * header[2];
  const std::uint32_t* const hashes = buckets + header[0];
  std::uint32_t hash = 5381;
  for (const char* at = name; *at != '\0'; ++at) hash = hash * 33 + static_cast<unsigned char>(*at);

  constexpr Elf64_Half not_default = 0x8000;
  const Elf64_Sym* older = nullptr;
  for (std::uint32_t index = buckets[hash % header[0]]; index != 0; ++index) {
    const char* const candidate = names + symbols[index].st_name;
    std::size_t same = 0;
    while (name[same] != '\0' && name[same] == candidate[same]) ++same;
    if (name[same] == candidate[same] && symbols[index].st_shndx != SHN_UNDEF) {
      if (versions == nullptr || (versions[index] & not_default) == 0) return &symbols[index];
      older = &symbols[index];
    }
    if ((hashes[index - header[1]] & 1) != 0) break;  // the last of its bucket
  }
  return older;
}

/// The first definition in a library that was loaded after the caller's, or null.
[[gnu::no_sanitize("address", "thread")]] inline void* next_definition(const char* name) {
  const link_map* object = _r_debug.r_map;
  while (object->l_ld != _DYNAMIC) object = object->l_next;
  while ((object = object->l_next) != nullptr) {
    const Elf64_Sym* const symbol = definition_in(*object, name);
    if (symbol == nullptr) continue;
    void* const address = reinterpret_cast<void*>(object->l_addr + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC) return address;
    return reinterpret_cast<void* (*)(std::uint64_t)>(address)(getauxval(AT_HWCAP));
  }
  return nullptr;
}

template <std::size_t size>
struct SymbolName {
  constexpr SymbolName(const char (&name)[size]) {
    for (std::size_t at = 0; at < size; ++at) text[at] = name[at];
  }
  char text[size]{};
};

/// Looked up when the library is loaded, since a signal handler must not read the loader's list;
/// or at its first use, if another library's constructor comes before that.
template <SymbolName name>
class NextSymbol {
 public:
  [[gnu::always_inline]] static void* get() {
    static_cast<void>(at_load_);  // a template's variable exists only if it is used
    void* const known = address_.load(std::memory_order_relaxed);
    return known != nullptr ? known : look_up();
  }

 private:
  static void* look_up() { return address_ = next_definition(name.text); }

  static inline constinit std::atomic<void*> address_{nullptr};
  static inline void* const at_load_ = look_up();
};

}  // namespace multiedge
#pragma GCC visibility pop

#define MULTIEDGE_NEXT(name) \
  (reinterpret_cast<decltype(&::name)>(multiedge::NextSymbol<#name>::get()))

#include "linux/memory/loaded_object.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace edgedsm {

Elf64_Dyn* DynamicSection::entry(Elf64_Sxword tag) const {
  for (Elf64_Dyn* each = entries_; each != nullptr && each->d_tag != DT_NULL; ++each) {
    if (each->d_tag == tag) return each;
  }
  return nullptr;
}

std::uintptr_t DynamicSection::value(Elf64_Sxword tag) const {
  const Elf64_Dyn* const found = entry(tag);
  return found != nullptr ? found->d_un.d_val : 0;
}

std::vector<std::string_view> DynamicSection::needed() const {
  std::vector<std::string_view> names;
  for (const Elf64_Dyn* each = entries_; each != nullptr && each->d_tag != DT_NULL; ++each) {
    if (each->d_tag == DT_NEEDED) names.emplace_back(text(each->d_un.d_val));
  }
  return names;
}

std::string_view DynamicSection::own_name() const {
  // The vDSO's table is read-only, so the loader has left its addresses as they were.
  const bool relocated = value(DT_STRTAB) >= base_;
  return entry(DT_SONAME) != nullptr && relocated ? text(value(DT_SONAME)) : "";
}

bool DynamicSection::imports(std::string_view start) const {
  const auto names_it = [&](const Elf64_Rela& relocation) {
    return std::string_view(symbol(relocation)).starts_with(start);
  };
  return std::ranges::any_of(relocations(), names_it) ||
         std::ranges::any_of(function_relocations(), names_it);
}

std::vector<LoadedObject> LoadedObject::all() {
  std::vector<LoadedObject> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* list) {
        static_cast<std::vector<LoadedObject>*>(list)->push_back({*object});
        return 0;
      },
      &objects);
  return objects;
}

const Elf64_Phdr* LoadedObject::segment(Elf64_Word type) const {
  const std::span<const Elf64_Phdr> headers = segments();
  const auto found = std::ranges::find(headers, type, &Elf64_Phdr::p_type);
  return found != headers.end() ? &*found : nullptr;
}

Bytes LoadedObject::image() const {
  Bytes whole = memory_of(*segment(PT_LOAD));
  for (const Elf64_Phdr& header : segments()) {
    if (header.p_type == PT_LOAD) whole = {whole.data(), std::to_address(memory_of(header).end())};
  }
  return whole;
}

std::string_view LoadedObject::file_name() const {
  const std::string_view path = dlpi_name;
  return path.substr(path.rfind('/') + 1);
}

DynamicSection LoadedObject::dynamic() const {
  const Elf64_Phdr* const header = segment(PT_DYNAMIC);
  return {dlpi_addr,
          header != nullptr ? reinterpret_cast<Elf64_Dyn*>(memory_of(*header).data()) : nullptr};
}

std::vector<Statics> LoadedObject::statics() const {
  constexpr std::uintptr_t page_bytes = 4096;
  const Elf64_Phdr* const read_only = segment(PT_GNU_RELRO);
  std::vector<Statics> parts;
  for (const Elf64_Phdr& header : segments()) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_W) == 0) continue;
    std::uintptr_t begin = header.p_vaddr;
    if (read_only != nullptr && read_only->p_vaddr - begin < header.p_memsz)
      begin = read_only->p_vaddr + read_only->p_memsz;
    // Some linkers give the read-only part a segment of its own.
    if (begin >= header.p_vaddr + header.p_memsz) continue;
    begin = begin / page_bytes * page_bytes;
    const std::uintptr_t end = round_up(header.p_vaddr + header.p_memsz, page_bytes);
    parts.push_back({{reinterpret_cast<std::byte*>(dlpi_addr + begin), end - begin},
                     std::max(begin, header.p_vaddr + header.p_filesz) - begin});
  }
  return parts;
}

}  // namespace edgedsm

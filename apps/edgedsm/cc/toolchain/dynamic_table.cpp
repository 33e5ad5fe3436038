#include "cc/toolchain/dynamic_table.hpp"

#include <fcntl.h>
#include <gelf.h>

#include <memory>

#include "system.hpp"

namespace edgedsm::toolchain {

DynamicTable DynamicTable::of(const std::string& path) {
  const command::Descriptor file(
      command::checked(::open(path.c_str(), O_RDONLY), ("cannot read '" + path + "'").c_str()));
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.get(), ELF_C_READ, nullptr),
                                                elf_end);
  DynamicTable table;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    if (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_DYNAMIC) continue;
    const auto text = [&](std::size_t at) {
      const char* found = elf_strptr(elf.get(), header.sh_link, at);
      return found != nullptr ? found : "";
    };
    Elf_Data* const data = elf_getdata(section, nullptr);
    // Each of the two finds nothing in a section of the other kind.
    GElf_Dyn entry{};
    for (int at = 0; gelf_getdyn(data, at, &entry) != nullptr; ++at) {
      if (entry.d_tag == DT_NEEDED) table.libraries.emplace(text(entry.d_un.d_val));
    }
    GElf_Sym symbol{};
    for (int at = 1; gelf_getsym(data, at, &symbol) != nullptr; ++at) {
      if (symbol.st_shndx != SHN_UNDEF) {
        table.defined.emplace(text(symbol.st_name));
      } else if (GELF_ST_BIND(symbol.st_info) != STB_WEAK) {
        table.imported.emplace(text(symbol.st_name));
      }
    }
  }
  return table;
}

}  // namespace edgedsm::toolchain

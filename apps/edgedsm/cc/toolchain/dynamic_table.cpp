#include "cc/toolchain/dynamic_table.hpp"

#include <fcntl.h>
#include <gelf.h>

#include <memory>

#include "system.hpp"

namespace edgedsm::toolchain {

namespace {

Elf_Scn* section_of_type(Elf* elf, GElf_Word type, GElf_Shdr& header) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == type) return section;
  }
  return nullptr;
}

/// The versions that a file needs, and which of them each of its symbols asks for.
class NeededVersions {
 public:
  explicit NeededVersions(Elf* elf) {
    GElf_Shdr header{};
    numbers_ = elf_getdata(section_of_type(elf, SHT_GNU_versym, header), nullptr);
    Elf_Data* const data = elf_getdata(section_of_type(elf, SHT_GNU_verneed, header), nullptr);
    GElf_Verneed library{};
    for (int at = 0; gelf_getverneed(data, at, &library) != nullptr;) {
      GElf_Vernaux version{};
      int place = at + static_cast<int>(library.vn_aux);
      for (int left = library.vn_cnt; left > 0 && gelf_getvernaux(data, place, &version); --left) {
        origins_[version.vna_other] = {elf_strptr(elf, header.sh_link, library.vn_file),
                                       elf_strptr(elf, header.sh_link, version.vna_name)};
        place += static_cast<int>(version.vna_next);
      }
      if (library.vn_next == 0) break;
      at += static_cast<int>(library.vn_next);
    }
  }

  /// Null if it asks for none.
  const DynamicTable::Origin* of(int symbol) const {
    GElf_Versym number = 0;
    gelf_getversym(numbers_, symbol, &number);
    const auto known = origins_.find(number);
    return known != origins_.end() ? &known->second : nullptr;
  }

 private:
  Elf_Data* numbers_;
  std::map<GElf_Versym, DynamicTable::Origin> origins_;
};

}  // namespace

DynamicTable DynamicTable::of(const std::string& path) {
  const command::Descriptor file(
      command::checked(::open(path.c_str(), O_RDONLY), ("cannot read '" + path + "'").c_str()));
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.get(), ELF_C_READ, nullptr),
                                                elf_end);
  const NeededVersions versions(elf.get());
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
        if (const Origin* origin = versions.of(at)) table.origins[text(symbol.st_name)] = *origin;
      }
    }
  }
  return table;
}

}  // namespace edgedsm::toolchain

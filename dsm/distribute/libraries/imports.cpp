#include "libraries/imports.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "core/core.hpp"
#include "io/copies.hpp"
#include "io/variables.hpp"
#include "libraries/editing.hpp"
#include "linux/next_symbol.hpp"
#include "verdict.hpp"

namespace edgedsm::distribute {
namespace {

[[noreturn]] void refuse(std::string_view name, const Verdict& verdict) {
  std::fflush(stdout);
  fail_with("{} cannot work {}: {}", name,
            verdict.works == Verdict::Works::nowhere ? "with --distribute" : "across nodes",
            verdict.reason);
}

struct Refusal {
  std::string name;
  Verdict verdict;
};
constexpr std::size_t most_refusals = 256;

std::vector<Refusal>& refusals() {
  static auto& all = *new std::vector<Refusal>;
  all.reserve(most_refusals);  // so that a thread may read one while another is added
  return all;
}

template <std::size_t number>
void refuse_by_number() {
  refuse(refusals()[number].name, refusals()[number].verdict);
}

/// Each name gets a function of its own, which is the same one on every node.
void* function_that_refuses(std::string_view name, const Verdict& verdict) {
  static constexpr auto functions = []<std::size_t... numbers>(std::index_sequence<numbers...>) {
    return std::array{refuse_by_number<numbers>...};
  }(std::make_index_sequence<most_refusals>());
  std::vector<Refusal>& all = refusals();
  const std::size_t number = std::ranges::find(all, name, &Refusal::name) - all.begin();
  if (number == most_refusals)
    fail_with("the program imports more than {} functions that are refused", most_refusals);
  if (number == all.size()) all.push_back({std::string(name), verdict});
  return reinterpret_cast<void*>(functions[number]);
}

/// In this library, or else in the runtime. Null if neither has one.
void* our_definition(const char* name) {
  for (const link_map* object = _r_debug.r_map; object != nullptr; object = object->l_next) {
    const bool is_ours =
        object->l_ld == _DYNAMIC || std::string_view(object->l_name).ends_with("/libedgedsm.so");
    if (const Elf64_Sym* symbol = is_ours ? multiedge::definition_in(*object, name) : nullptr)
      return reinterpret_cast<void*>(object->l_addr + symbol->st_value);
  }
  return nullptr;
}

/// The version tables are lists, in which an offset of zero ends one.
template <class Entry>
const Entry* entry_after(const void* entry, std::size_t offset) {
  if (offset == 0) return nullptr;
  return reinterpret_cast<const Entry*>(static_cast<const char*>(entry) + offset);
}

Import import_of(const DynamicSection& dynamic, const Elf64_Rela& relocation) {
  const char* const name = dynamic.symbol(relocation);
  if (dynamic.entry(DT_VERNEED) == nullptr) return {name};
  const auto* const names = reinterpret_cast<const char*>(dynamic.value(DT_STRTAB));
  const int wanted =
      reinterpret_cast<const Elf64_Half*>(dynamic.value(DT_VERSYM))[ELF64_R_SYM(relocation.r_info)];
  for (const auto* library =
           reinterpret_cast<const Elf64_Verneed*>(dynamic.base() + dynamic.value(DT_VERNEED));
       library != nullptr; library = entry_after<Elf64_Verneed>(library, library->vn_next)) {
    for (const auto* version = entry_after<Elf64_Vernaux>(library, library->vn_aux);
         version != nullptr; version = entry_after<Elf64_Vernaux>(version, version->vna_next)) {
      if (version->vna_other == wanted)
        return {name, names + library->vn_file, names + version->vna_name};
    }
  }
  return {name};
}

bool is_refused(const Verdict& verdict) {
  return verdict.works == Verdict::Works::nowhere ||
         (verdict.works == Verdict::Works::on_one_node && this_node.nodes > 1);
}

/// Null if the loader's choice stands.
void* replacement_for(const Import& import, bool is_variable) {
  const bool from_glibc = import.is_from_libc() || import.library == "libm.so.6";
  if (void* const cell = from_glibc ? cell_for_import(import.name) : nullptr)
    return this_node.nodes > 1 ? cell : nullptr;
  const Verdict verdict = verdict_on(import);
  if (!is_refused(verdict) || our_definition(std::string(import.name).c_str()) != nullptr)
    return nullptr;
  // Nothing would tell us when a variable is used.
  if (is_variable) refuse(import.name, verdict);
  return function_that_refuses(import.name, verdict);
}

}  // namespace

void* replacement_for_lookup(const char* name) {
  if (void* const ours = our_definition(name)) return ours;
  // Any version that we know will do: a name from a later one is not in the lists.
  const Import import{lasting_copy(name), "libc.so.6", "GLIBC_2.2"};
  void* replacement = nullptr;
  const auto find = [&] { replacement = replacement_for(import, false); };
  is_refused(on_private_stack([&] { return verdict_on(import); })) ? on_every_node(find)
                                                                   : on_private_stack(find);
  return replacement;
}

void check_imports(const LoadedObject& object) {
  const DynamicSection dynamic = object.dynamic();
  const auto* const symbols = reinterpret_cast<const Elf64_Sym*>(dynamic.value(DT_SYMTAB));
  for (const auto table : {dynamic.relocations(), dynamic.function_relocations()}) {
    for (const Elf64_Rela& relocation : table) {
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx != SHN_UNDEF || symbol.st_name == 0) continue;
      const int type = ELF64_ST_TYPE(symbol.st_info);
      void* const other =
          replacement_for(import_of(dynamic, relocation), type == STT_OBJECT || type == STT_TLS);
      if (other != nullptr) bind(object, relocation, other);
    }
  }
}

}  // namespace edgedsm::distribute

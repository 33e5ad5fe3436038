#include "stats/symbols.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <execinfo.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <map>
#include <mutex>
#include <span>
#include <stdexcept>
#include <vector>

namespace edgedsm {
namespace {

void* find_in_libdw(const char* name) {
  void* library = dlopen("libdw.so.1", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function != nullptr) return function;
  throw std::runtime_error(
      fmt::format("names from the program need elfutils' libdw: {}", dlerror()));
}

#define LIBDW(function) reinterpret_cast<decltype(&(function))>(find_in_libdw(#function))

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};

/// Empty for the headers of EdgeDSM and of the system, which only pass an allocation on.
std::string place(const char* file, std::uint64_t line) {
  const std::string_view path = file != nullptr ? file : "";
  if (path.empty() || path.ends_with("edgedsm/edgedsm.hpp") ||
      (path.find("/include/") != std::string_view::npos &&
       path.find("/c++/") != std::string_view::npos)) {
    return {};
  }
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), line);
}

/// Lists the scopes around an instruction, the innermost first. libdw's own search misses those of
/// a lambda, which GCC describes inside a function whose code is elsewhere.
struct ScopeFinder {
  bool search(Dwarf_Die parent) {
    Dwarf_Die die{};
    for (int end = child(&parent, &die); end == 0; end = sibling(&die, &die)) {
      const bool around = has_instruction(&die, instruction) > 0;
      if (!search(die) && !around) continue;
      if (around) scopes.push_back(die);
      return true;
    }
    return false;
  }

  Dwarf_Addr instruction;
  std::vector<Dwarf_Die>& scopes;
  decltype(&dwarf_child) child = LIBDW(dwarf_child);
  decltype(&dwarf_siblingof) sibling = LIBDW(dwarf_siblingof);
  decltype(&dwarf_haspc) has_instruction = LIBDW(dwarf_haspc);
};

/// Only the executable itself is read: libdw's own search may go to the network.
constexpr Dwfl_Callbacks callbacks{.find_debuginfo = [](Dwfl_Module*, void**, const char*,
                                                        Dwarf_Addr, const char*, const char*,
                                                        GElf_Word, char**) { return -1; }};

}  // namespace

std::string demangled(const char* name) {
  const bool mangled = std::string_view(name).starts_with("_Z");
  const std::unique_ptr<char, Free> text(
      mangled ? abi::__cxa_demangle(name, nullptr, nullptr, nullptr) : nullptr);
  return text != nullptr ? text.get() : name;
}

class Symbols::Reader {
 public:
  explicit Reader(std::uintptr_t load_address)
      : session_(LIBDW(dwfl_begin)(&callbacks), LIBDW(dwfl_end)) {
    module = LIBDW(dwfl_report_elf)(session_.get(), "", "/proc/self/exe", -1, load_address, true);
    if (module == nullptr) {
      throw std::runtime_error(
          fmt::format("cannot read the program's symbols: {}", LIBDW(dwfl_errmsg)(-1)));
    }
    LIBDW(dwfl_report_end)(session_.get(), nullptr, nullptr);
  }

  /// Empty unless the instruction is in the program's own source.
  const Site& describe(Dwarf_Addr instruction) {
    const std::scoped_lock lock(mutex_);
    const auto [known, fresh] = described_.try_emplace(instruction);
    if (fresh) known->second = look_up(instruction);
    return known->second;
  }

  Dwfl_Module* module = nullptr;

 private:
  Site look_up(Dwarf_Addr instruction) const {
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    LIBDW(dwfl_module_info)(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
    if (instruction < start || instruction >= end) return {};
    if (Dwfl_Line* row = LIBDW(dwfl_module_getsrc)(module, instruction)) {
      int line = 0;
      const char* file = LIBDW(dwfl_lineinfo)(row, nullptr, &line, nullptr, nullptr, nullptr);
      return through_inlining(instruction, place(file, line));
    }
    GElf_Off offset = 0;
    GElf_Sym symbol{};
    const char* name = LIBDW(dwfl_module_addrinfo)(module, instruction, &offset, &symbol, nullptr,
                                                   nullptr, nullptr);
    if (name == nullptr) return {fmt::format("code at {:#x}", instruction)};
    for (const char* passes_on : {"_ZN7edgedsm", "_ZNSt", "_ZNKSt", "_ZSt", "_ZN9__gnu_cxx"}) {
      if (std::string_view(name).starts_with(passes_on)) return {};
    }
    return {fmt::format("{}+{:#x}", demangled(name), offset)};
  }

  /// Goes outwards until there is a place, and names the function that it is in.
  Site through_inlining(Dwarf_Addr instruction, std::string found_place) const {
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = LIBDW(dwfl_module_addrdie)(module, instruction, &bias);
    Dwarf_Files* files = nullptr;
    if (unit == nullptr || LIBDW(dwarf_getsrcfiles)(unit, &files, nullptr) != 0)
      return {found_place};
    std::vector<Dwarf_Die> scopes;
    ScopeFinder{instruction - bias, scopes}.search(*unit);
    for (Dwarf_Die& scope : scopes) {
      const int tag = LIBDW(dwarf_tag)(&scope);
      if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine) continue;
      if (!found_place.empty()) {
        const char* const function = LIBDW(dwarf_diename)(&scope);
        return {found_place, function != nullptr ? function : ""};
      }
      const auto number = [&](unsigned attribute, Dwarf_Word& value) {
        Dwarf_Attribute room{};
        return LIBDW(dwarf_formudata)(LIBDW(dwarf_attr)(&scope, attribute, &room), &value) == 0;
      };
      Dwarf_Word file = 0;
      Dwarf_Word line = 0;
      if (!number(DW_AT_call_file, file) || !number(DW_AT_call_line, line)) continue;
      found_place = place(LIBDW(dwarf_filesrc)(files, file, nullptr, nullptr), line);
    }
    return {found_place};
  }

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_;
  std::mutex mutex_;
  std::map<Dwarf_Addr, Site> described_;
};

Symbols::Symbols(std::uintptr_t load_address) : reader_(std::make_unique<Reader>(load_address)) {}

Symbols::~Symbols() = default;

void Symbols::for_each_variable(
    const std::function<void(std::uintptr_t, std::size_t, std::string_view)>& visit) const {
  const auto get_symbol = LIBDW(dwfl_module_getsym_info);
  const int count = LIBDW(dwfl_module_getsymtab)(reader_->module);
  for (int at = 0; at < count; ++at) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* name =
        get_symbol(reader_->module, at, &symbol, &address, nullptr, nullptr, nullptr);
    if (name == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0)
      continue;
    visit(address, symbol.st_size, demangled(name));
  }
}

std::string Symbols::line_of(std::uintptr_t instruction) {
  return reader_->describe(instruction).place;
}

std::string Symbols::function_at(std::uintptr_t address) {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name = LIBDW(dwfl_module_addrinfo)(reader_->module, address, &offset, &symbol,
                                                 nullptr, nullptr, nullptr);
  if (name == nullptr) return fmt::format("code at {:#x}", address);
  if (LIBDW(dwfl_module_getsrc)(reader_->module, address) == nullptr) return demangled(name);
  return fmt::format("{} ({})", demangled(name), reader_->describe(address).place);
}

Symbols::Site Symbols::caller(std::string_view otherwise) {
  std::array<void*, 40> frames{};
  for (void* frame : std::span(frames).first(backtrace(frames.data(), frames.size()))) {
    // A frame holds the address after its call.
    const Site& site = reader_->describe(reinterpret_cast<std::uintptr_t>(frame) - 1);
    if (!site.place.empty()) return site;
  }
  return {std::string(otherwise)};
}

}  // namespace edgedsm

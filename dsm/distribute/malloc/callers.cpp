#include "malloc/callers.hpp"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace edgedsm::distribute {
namespace {

struct Code {
  std::uintptr_t begin;
  std::size_t bytes;
};

constexpr std::array<std::string_view, 4> private_libraries{"libc.so", "libgcc_s.so",
                                                            "libedgedsm.so", "libmultiedge.so"};
constinit std::array<Code, 16> private_code{};
constinit std::size_t private_code_count = 0;

int note_private_code(dl_phdr_info* library, std::size_t, void*) {
  const std::string_view path = library->dlpi_name;
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const bool is_loader = !path.empty() && library->dlpi_addr == getauxval(AT_BASE);
  if (!is_loader &&
      std::ranges::none_of(private_libraries, [&](auto name) { return file.starts_with(name); }))
    return 0;
  for (const Elf64_Phdr& header : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
    private_code.at(private_code_count++) = {library->dlpi_addr + header.p_vaddr, header.p_memsz};
  }
  return 0;
}

[[gnu::constructor]] void find_private_code() {
  dl_iterate_phdr(note_private_code, nullptr);
  lowest_private_code =
      std::ranges::min(std::span(private_code).first(private_code_count), {}, &Code::begin).begin;
}

}  // namespace

bool is_private_code(std::uintptr_t address) {
  return std::ranges::any_of(std::span(private_code).first(private_code_count),
                             [&](Code code) { return address - code.begin < code.bytes; });
}

}  // namespace edgedsm::distribute

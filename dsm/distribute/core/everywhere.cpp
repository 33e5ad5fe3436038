#include "core/everywhere.hpp"

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/core.hpp"

namespace edgedsm::distribute {

bool is_everywhere(const volatile void* address) {
  struct Range {
    std::uintptr_t begin = UINTPTR_MAX;
    std::uintptr_t end = 0;
  };
  static const Range executable = [] {
    Range range;
    dl_iterate_phdr(
        [](dl_phdr_info* first, std::size_t, void* found) {
          auto& [begin, end] = *static_cast<Range*>(found);
          for (const auto& segment : std::span(first->dlpi_phdr, first->dlpi_phnum)) {
            if (segment.p_type != PT_LOAD) continue;
            begin = std::min(begin, first->dlpi_addr + segment.p_vaddr);
            end = std::max(end, first->dlpi_addr + segment.p_vaddr + segment.p_memsz);
          }
          return 1;
        },
        &range);
    return range;
  }();
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  return (at >= executable.begin && at < executable.end) || is_shared(address);
}

}  // namespace edgedsm::distribute

#include "core/libraries.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace edgedsm::distribute {
namespace {

#ifdef __x86_64__
constexpr std::array fixed_thread_local_relocations{R_X86_64_TPOFF64, R_X86_64_TLSDESC};
#else
constexpr std::array fixed_thread_local_relocations{R_AARCH64_TLS_TPREL};
#endif

bool has_fixed_thread_locals(const LoadedObject& object) {
  const DynamicSection dynamic = object.dynamic();
  const auto is_fixed = [&](const Elf64_Rela& relocation) {
    return std::ranges::count(fixed_thread_local_relocations, ELF64_R_TYPE(relocation.r_info)) !=
               0 &&
           !dynamic.is_import(relocation);
  };
  return object.segment(PT_TLS) != nullptr &&
         (std::ranges::any_of(dynamic.relocations(), is_fixed) ||
          std::ranges::any_of(dynamic.function_relocations(), is_fixed));
}

}  // namespace

const Library* Libraries::at(const volatile void* address) const {
  for (const Library& library : all()) {
    if (holds(library.image, address)) return &library;
  }
  return nullptr;
}

const Library& Libraries::add(const LoadedObject& object) {
  const std::size_t number = count_;
  if (number == most || object.dlpi_tls_modid >= by_module_.size())
    fail_with("the program has more than {} shared libraries", most - 1);
  const bool prebuilt =
      std::ranges::count(object.dynamic().needed(), "libedgedsm-distribute.so") == 0;
  list_[number] = {object, object.image(), number, prebuilt,
                   number != 0 && has_fixed_thread_locals(object)};
  if (object.dlpi_tls_modid != 0) by_module_[object.dlpi_tls_modid] = &list_[number];
  count_.store(number + 1, std::memory_order_release);
  return list_[number];
}

}  // namespace edgedsm::distribute

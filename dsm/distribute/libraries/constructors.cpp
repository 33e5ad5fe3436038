#include "libraries/constructors.hpp"

#include <utility>

namespace edgedsm::distribute {
namespace {

void do_nothing() {}

template <class Function>
Function take_function(const DynamicSection& dynamic, Elf64_Sxword tag) {
  Elf64_Dyn* const entry = dynamic.entry(tag);
  if (entry == nullptr) return nullptr;
  const std::uintptr_t harmless = reinterpret_cast<std::uintptr_t>(&do_nothing) - dynamic.base();
  return reinterpret_cast<Function>(dynamic.base() + std::exchange(entry->d_un.d_ptr, harmless));
}

template <class Function>
std::span<const Function> take_list(const DynamicSection& dynamic, Elf64_Sxword start,
                                    Elf64_Sxword size) {
  Elf64_Dyn* const entry = dynamic.entry(size);
  if (entry == nullptr) return {};
  return {reinterpret_cast<const Function*>(dynamic.base() + dynamic.value(start)),
          std::exchange(entry->d_un.d_val, 0) / sizeof(Function)};
}

}  // namespace

Constructors::Constructors(const DynamicSection& dynamic)
    : first_(take_function<Constructor>(dynamic, DT_INIT)),
      constructors_(take_list<Constructor>(dynamic, DT_INIT_ARRAY, DT_INIT_ARRAYSZ)),
      destructors_(take_list<Destructor>(dynamic, DT_FINI_ARRAY, DT_FINI_ARRAYSZ)),
      last_(take_function<Destructor>(dynamic, DT_FINI)) {}

void Constructors::run(int argc, char** argv, char** environment) const {
  if (first_ != nullptr) first_(argc, argv, environment);
  for (const Constructor constructor : constructors_) constructor(argc, argv, environment);
}

void Constructors::run_destructors() const {
  for (auto each = destructors_.rbegin(); each != destructors_.rend(); ++each) (*each)();
  if (last_ != nullptr) last_();
}

}  // namespace edgedsm::distribute

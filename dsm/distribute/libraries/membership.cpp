#include "libraries/membership.hpp"

#include <algorithm>
#include <array>
#include <ranges>

namespace edgedsm::distribute {
namespace {

/// The C library's parts, and the compiler's libraries that we stand in for or that check the
/// process.
constexpr std::array<std::string_view, 18> system_libraries{
    "ld-linux",     "libc.so",       "libm.so",    "libmvec.so",
    "libdl.so",     "libpthread.so", "librt.so",   "libutil.so",
    "libresolv.so", "libanl.so",     "libnss_",    "libBrokenLocale.so",
    "libgcc_s.so",  "libstdc++.so",  "libgomp.so", "libatomic.so",
    "libubsan.so",  "libasan.so"};

bool is_runtime(const LoadedObject& object) {
  return object.file_name().starts_with("libedgedsm") ||
         object.file_name().starts_with("libmultiedge");
}

bool goes_by(const LoadedObject& object, std::string_view name) {
  return name == object.dynamic().own_name() || name == object.file_name() ||
         name == object.dlpi_name;
}

class Search {
 public:
  Search() {
    // The runtime may call these under a mutex, where it must not fault.
    for (const LoadedObject& object : loaded_) {
      if (!is_runtime(object)) continue;
      for (const std::string_view name : object.dynamic().needed()) runtimes_.push_back(name);
    }
  }

  void visit(const LoadedObject& object) {
    if (std::ranges::count(seen_, object.dlpi_phdr) != 0 || stays_private(object)) return;
    seen_.push_back(object.dlpi_phdr);
    const std::vector<std::string_view> needed = object.dynamic().needed();
    for (auto name = needed.rbegin(); name != needed.rend(); ++name) {
      const auto is_named = [&](const LoadedObject& each) { return goes_by(each, *name); };
      if (const auto next = std::ranges::find_if(loaded_, is_named); next != loaded_.end())
        visit(*next);
    }
    found.push_back(object);
  }

  std::vector<LoadedObject> found;

 private:
  bool stays_private(const LoadedObject& object) const {
    return is_runtime(object) ||
           std::ranges::any_of(system_libraries,
                               [&](auto start) { return object.file_name().starts_with(start); }) ||
           std::ranges::any_of(runtimes_, [&](auto name) { return goes_by(object, name); });
  }

  std::vector<LoadedObject> loaded_ = LoadedObject::all();
  std::vector<std::string_view> runtimes_;
  std::vector<const Elf64_Phdr*> seen_;
};

}  // namespace

std::vector<LoadedObject> programs_part_of(const LoadedObject& root) {
  Search search;
  search.visit(root);
  return std::move(search.found);
}

}  // namespace edgedsm::distribute

// What a linked file offers to the dynamic linker, and asks of it.
#pragma once

#include <map>
#include <set>
#include <string>

namespace edgedsm::toolchain {

struct DynamicTable {
  /// Throws for a file that cannot be opened. One that is not ELF gives an empty table.
  static DynamicTable of(const std::string& path);

  std::set<std::string> libraries;
  std::set<std::string> defined;
  /// Without the weak ones.
  std::set<std::string> imported;

  struct Origin {
    std::string library;
    std::string version;
  };
  /// For each of `imported` that asks for a version.
  std::map<std::string, Origin> origins;
};

}  // namespace edgedsm::toolchain

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <sstream>

#include "cc/toolchain/dynamic_table.hpp"
#include "cc/toolchain/refusals.hpp"

namespace edgedsm::toolchain {
namespace {

constexpr std::string_view openmp_entries = "GOMP_* GOACC_* __kmpc_* omp_*";

bool matches(std::string_view patterns, const std::string& name) {
  std::istringstream words{std::string(patterns)};
  for (std::string pattern; words >> pattern;) {
    if (::fnmatch(pattern.c_str(), name.c_str(), 0) == 0) return true;
  }
  return false;
}

}  // namespace

bool is_openmp_entry(std::string_view name) { return matches(openmp_entries, std::string(name)); }

Words refused_imports(const std::string& program, const LinkMap& /*map*/) {
  const DynamicTable table = DynamicTable::of(program);
  const DynamicTable ours = DynamicTable::of(own_library("libedgedsm-distribute.so"));
  Words refusals;
  for (const std::string& name : table.imported) {
    if (ours.defined.contains(name) || !is_openmp_entry(name)) continue;
    refusals.push_back(fmt::format(
        "--distribute does not carry '{}': it is not among the OpenMP entries that EdgeDSM has",
        name));
  }
  return refusals;
}

}  // namespace edgedsm::toolchain

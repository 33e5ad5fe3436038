#include "verdict.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <unordered_map>
#include <vector>

namespace edgedsm {
namespace {

using Works = Verdict::Works;

struct Group {
  Verdict verdict;
  /// With blanks between them. One that ends with `*` stands for all that begin with it.
  std::string_view names;
};

#define HARMLESS(names) Group{{Works::everywhere, ""}, names},
#define ON_ONE_NODE(reason, names) Group{{Works::on_one_node, reason}, names},
#define REFUSED(reason, names) Group{{Works::nowhere, reason}, names},
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
constexpr Group groups[]{
#include "harmless.inc"
#include "refused.inc"
};

class Listed {
 public:
  Listed() {
    for (const Group& group : groups) {
      for (std::size_t at = 0; (at = group.names.find_first_not_of(" \n", at)) != npos;) {
        const std::string_view name =
            group.names.substr(at, group.names.find_first_of(" \n", at) - at);
        at += name.size();
        if (name.ends_with('*')) {
          prefixes_.emplace_back(name.substr(0, name.size() - 1), &group.verdict);
        } else {
          names_.emplace(name, &group.verdict);
        }
      }
    }
  }

  const Verdict* find(std::string_view name) const {
    if (const auto known = names_.find(name); known != names_.end()) return known->second;
    for (const auto& [prefix, verdict] : prefixes_) {
      if (name.starts_with(prefix)) return verdict;
    }
    return nullptr;
  }

 private:
  static constexpr std::size_t npos = std::string_view::npos;

  std::unordered_map<std::string_view, const Verdict*> names_;
  std::vector<std::pair<std::string_view, const Verdict*>> prefixes_;
};

/// A library never adds to a version that it has released, so these close the lists. Before you
/// raise one, read what the new version exports, and give each symbol its row.
constexpr std::array<std::string_view, 5> newest_versions{
    "GLIBC_2.43", "GLIBCXX_3.4.36", "CXXABI_1.3.17", "CXXABI_TM_1", "CXXABI_FLOAT128"};

bool is_known_version(std::string_view version) {
  const auto family = [](std::string_view name) { return name.substr(0, name.rfind('_')); };
  return std::ranges::any_of(newest_versions, [&](std::string_view newest) {
    if (family(version) != family(newest)) return false;
    // One without a number, such as CXXABI_FLOAT128, is known only by its whole name.
    return version == newest ||
           (newest.find("FLOAT") == std::string_view::npos &&
            strverscmp(std::string(version).c_str(), std::string(newest).c_str()) < 0);
  });
}

/// Their functions work on their arguments alone, but for those that are listed or that we define.
bool is_listed_by_version(std::string_view library) {
  return library == "libm.so.6" || library == "libmvec.so.1" || library == "libstdc++.so.6";
}

}  // namespace

bool Import::is_from_libc() const {
  // Before glibc 2.34, the last four held parts of it.
  constexpr std::array<std::string_view, 6> files{"libc.so.6",  "ld-linux",   "libpthread.so.0",
                                                  "libdl.so.2", "librt.so.1", "libutil.so.1"};
  return std::ranges::any_of(files,
                             [&](std::string_view file) { return library.starts_with(file); });
}

Verdict verdict_on(const Import& import) {
  // Any other library is part of the program, libgfortran too, and its own imports are judged.
  // Only glibc's own libraries use its private symbols.
  if ((!import.is_from_libc() && !is_listed_by_version(import.library)) ||
      import.version == "GLIBC_PRIVATE")
    return {};
  if (!is_known_version(import.version)) {
    return {Works::on_one_node,
            "it is from a later version of its library than this release of EdgeDSM knows"};
  }
  static const Listed& listed = *new Listed;  // exit handlers may load libraries
  if (const Verdict* const verdict = listed.find(import.name)) return *verdict;
  if (is_listed_by_version(import.library)) return {};
  return {Works::on_one_node, "EdgeDSM has not classified it"};
}

}  // namespace edgedsm

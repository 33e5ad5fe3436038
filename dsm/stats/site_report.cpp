#include "stats/site_report.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "stats/call_sites.hpp"
#include "stats/symbols.hpp"

namespace edgedsm {
namespace {

constexpr std::array site_kind_names{"none",    "serial", "barrier", "wait",         "lock",
                                     "atomics", "calls",  "data",    "false_sharing"};

void add_to(Absence& sum, const Absence& part) {
  sum = {part.key, sum.ns == 0 ? part.count : sum.count + part.count, sum.ns + part.ns,
         sum.data_ns + part.data_ns};
}

class SiteNames {
 public:
  explicit SiteNames(std::optional<std::uintptr_t> load_address) {
    try {
      if (load_address) symbols_ = std::make_unique<Symbols>(*load_address);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): addresses will do
    }
  }

  /// Empty if the site is not known.
  std::string of(std::uintptr_t site) {
    constexpr std::size_t most_bytes = 200;
    if (site == 0) return {};
    if (!symbols_) return fmt::format("code at {:#x}", site & ~whole_region);
    if ((site & whole_region) != 0)
      return symbols_->function_at(site & ~whole_region).substr(0, most_bytes);
    std::string name = symbols_->line_of(site);
    if (name.empty()) name = outside_own_source(site);
    // Only the runtime's own work before `main` is called from there.
    if (name.starts_with("_start+") || name.starts_with("_start in ")) return {};
    return name.substr(0, most_bytes);
  }

 private:
  static std::string outside_own_source(std::uintptr_t site) {
    Dl_info object{};
    if (dladdr(reinterpret_cast<void*>(site), &object) == 0) return {};
    const std::string_view path = object.dli_fname;
    return fmt::format("{} in {}", object.dli_sname ? demangled(object.dli_sname) : "code",
                       path.substr(path.rfind('/') + 1));
  }

  std::unique_ptr<Symbols> symbols_;
};

/// A report must fit into one post, so the barriers with the least waiting are left out.
nlohmann::ordered_json barrier_waits(std::span<const Absence> absences) {
  constexpr std::size_t most_rows = 300;
  std::map<std::uintptr_t, std::map<std::tuple<SiteKind, int, int, bool>, Absence>> barriers;
  std::map<std::uintptr_t, std::int64_t> waited_ns;
  for (const Absence& absence : absences) {
    const Absence::Key& key = absence.key;
    if (key.barrier == 0) continue;
    add_to(barriers[key.barrier][{key.kind, key.length_class, key.parties, key.laden}], absence);
    if (key.kind != SiteKind::phase) waited_ns[key.barrier] += absence.ns;
  }
  std::multimap<std::int64_t, std::uintptr_t, std::greater<>> longest_first;
  for (const auto& [barrier, ns] : waited_ns) longest_first.emplace(ns, barrier);
  auto rows = nlohmann::ordered_json::array();
  for (const auto& [ns, barrier] : longest_first) {
    if (rows.size() + barriers[barrier].size() > most_rows) continue;
    for (const auto& [unused, sum] : barriers[barrier])
      rows.push_back({barrier, sum.key.parties, sum.key.laden, sum.count, sum.ns, sum.data_ns,
                      sum.key.kind == SiteKind::phase});
  }
  return rows;
}

}  // namespace

nlohmann::ordered_json report_sites(std::span<const Absence> absences,
                                    std::optional<std::uintptr_t> load_address) {
  constexpr std::size_t most_places = 4;
  std::map<SiteKind, Absence> totals;
  std::map<SiteKind, std::map<std::uintptr_t, std::int64_t>> ns_at;
  for (const Absence& absence : absences) {
    if (absence.key.kind == SiteKind::phase) continue;
    add_to(totals[absence.key.kind], absence);
    ns_at[absence.key.kind][absence.key.site] += absence.ns;
  }
  SiteNames names(load_address);
  nlohmann::ordered_json report{{"kinds", nlohmann::ordered_json::object()},
                                {"barriers", barrier_waits(absences)}};
  for (const auto& [kind, total] : totals) {
    std::multimap<std::int64_t, std::uintptr_t, std::greater<>> costliest_first;
    for (const auto& [site, ns] : ns_at[kind]) costliest_first.emplace(ns, site);
    auto places = nlohmann::ordered_json::array();
    for (const auto& [ns, site] : costliest_first) {
      if (places.size() == most_places) break;
      places.push_back({{"where", names.of(site)}, {"seconds", ns / 1e9}});
    }
    report["kinds"][site_kind_names[static_cast<std::size_t>(kind)]] = {
        {"seconds", total.ns / 1e9}, {"data_seconds", total.data_ns / 1e9}, {"places", places}};
  }
  return report;
}

}  // namespace edgedsm

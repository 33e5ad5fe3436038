#include "run/regions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace edgedsm::command {

nlohmann::ordered_json merge_regions(const nlohmann::ordered_json& nodes) {
  using Object = nlohmann::ordered_json;
  std::map<std::uint64_t, Object> by_address;
  for (const Object& node : nodes) {
    for (const Object& part : node.value("regions", Object::array())) {
      const auto address = part.at("address").get<std::uint64_t>();
      Object& whole =
          by_address
              .try_emplace(address, Object{{"name", fmt::format("code at {:#x}", address)},
                                           {"runs", 0},
                                           {"seconds", 0.0},
                                           {"time", Object::object()}})
              .first->second;
      if (part.contains("name")) whole["name"] = part["name"];
      whole["runs"] = whole["runs"].get<std::int64_t>() + part.value("runs", std::int64_t{0});
      whole["seconds"] = whole["seconds"].get<double>() + part.value("seconds", 0.0);
      for (const auto& [account, seconds] : part.at("time").items()) {
        const double sum = whole["time"].value(account, 0.0) + seconds.get<double>();
        whole["time"][account] = sum;
      }
    }
  }
  // Not stable_sort, for which libstdc++ 12 makes newer Clangs warn.
  std::multimap<double, Object, std::greater<>> longest_first;
  for (auto& [address, region] : by_address) {
    const auto seconds = region["seconds"].get<double>();
    longest_first.emplace(seconds, std::move(region));
  }
  std::vector<Object> regions;
  regions.reserve(longest_first.size());
  for (auto& [seconds, region] : longest_first) regions.push_back(std::move(region));
  return regions;
}

std::string region_rows(const nlohmann::ordered_json& regions) {
  constexpr std::size_t most_rows = 5;
  if (regions.empty()) return {};
  std::string rows = fmt::format("  {:<14}{:>11}{:>11}{:>11}{:>11}{:>11}{:>11}\n", "region runs",
                                 "seconds", "compute", "data", "lock", "atomics", "barrier");
  for (std::size_t row = 0; row < std::min(regions.size(), most_rows); ++row) {
    const auto& region = regions[row];
    double whole = 0;
    for (const auto& seconds : region["time"]) whole += seconds.get<double>();
    rows += fmt::format("  {:<14}{:>11.3f}", region["runs"].get<std::int64_t>(),
                        region["seconds"].get<double>());
    for (const char* account : {"compute", "data", "lock", "atomics", "barrier"}) {
      rows += fmt::format("{:>10.1f}%",
                          whole > 0 ? 100 * region["time"].value(account, 0.0) / whole : 0);
    }
    rows += fmt::format("  {}\n", region["name"].get<std::string>());
  }
  return rows;
}

}  // namespace edgedsm::command

#include "virtual_time/projection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "virtual/critical_path.hpp"

namespace edgedsm::command {
namespace {

using multiedge::virtual_time::CriticalPath;
using multiedge::virtual_time::Work;
using PathJson = nlohmann::ordered_json;

constexpr std::size_t most_path_items = 100;

double in_seconds(multiedge::Time time) { return std::chrono::duration<double>(time).count(); }

std::string name_on_path(Work work, std::uintptr_t object, const AddressNames& names) {
  // The locks behind atomics have the top bit, and no address.
  if (work == Work::lock && object >> 63 != 0) return "(atomics)";
  if (object == 0) return work == Work::barrier ? "(joins)" : "(other)";
  const NamedBlock& block = names.at(object);
  if (work == Work::miss) return block.name;
  if (block.bytes == 0) return names.name_by_use(object);
  return object == block.address ? block.name
                                 : fmt::format("{}+{}", block.name, object - block.address);
}

/// The longest first. Beyond the limit they are one item, so that the list keeps its sum.
PathJson ranked_by_name(const CriticalPath& path, Work work, const AddressNames& names) {
  std::map<std::string, double> sums;
  for (const auto& [label, time] : path.work) {
    if (label.first == work) sums[name_on_path(work, label.second, names)] += in_seconds(time);
  }
  std::vector<std::pair<std::string, double>> items(sums.begin(), sums.end());
  const auto rank = [&] {
    std::ranges::sort(items, std::greater(), &std::pair<std::string, double>::second);
  };
  rank();
  if (items.size() > most_path_items) {
    const std::string name = fmt::format("({} others)", items.size() - most_path_items + 1);
    double rest = 0;
    for (; items.size() >= most_path_items; items.pop_back()) rest += items.back().second;
    items.emplace_back(name, rest);
    rank();
  }
  PathJson list = PathJson::array();
  for (const auto& [name, seconds] : items) list.push_back({{"name", name}, {"seconds", seconds}});
  return list;
}

PathJson describe_path(const CriticalPath& path, const AddressNames& names) {
  std::map<Work, multiedge::Time> sums;
  for (const auto& [label, time] : path.work) sums[label.first] += time;
  return {{"seconds", in_seconds(path.length)},
          {"compute", in_seconds(sums[Work::compute])},
          {"misses", in_seconds(sums[Work::miss])},
          {"locks", in_seconds(sums[Work::lock])},
          {"barriers", in_seconds(sums[Work::barrier])},
          {"wire", in_seconds(path.wire)},
          {"protocol", in_seconds(sums[Work::protocol])},
          {"by_lock", ranked_by_name(path, Work::lock, names)},
          {"by_barrier", ranked_by_name(path, Work::barrier, names)},
          {"by_allocation", ranked_by_name(path, Work::miss, names)}};
}

std::string path_rows(const PathJson& path) {
  const double whole = path["seconds"];
  if (whole == 0) return {};
  std::string names = fmt::format("  {:<14}", "critical path");
  std::string shares = fmt::format("  {:<14}", "share");
  for (const char* part : {"compute", "misses", "locks", "barriers", "wire", "protocol"}) {
    names += fmt::format("{:>11}", part);
    shares += fmt::format("{:>10.1f}%", 100 * path[part].get<double>() / whole);
  }
  return fmt::format("{}\n{}\n", names, shares);
}

}  // namespace

Projection describe_projection(const multiedge::virtual_time::Board& board,
                               const Reference& reference, const AddressNames& names, bool failed) {
  const multiedge::virtual_time::Plan& plan = board.plan();
  const multiedge::Time latency = multiedge::virtual_time::from_seconds(plan.machine.latency);
  PathJson json;
  json["virtual_time"] = {{"cores", plan.cores},
                          {"cpu_speed", plan.cpu_speed},
                          {"delay_seconds", in_seconds(plan.delay - latency)}};
  for (const auto& constant : constants_of(plan.machine)) {
    json["virtual_time"]["machine"][std::string(constant.name)] = plan.machine.*constant.field;
  }
  json["virtual_time"].update(PathJson::parse(reference.json()));
  json["critical_path"] = nullptr;
  Projection projection{.plan = &plan};
  if (const auto path = failed ? std::nullopt : trace_critical_path(board)) {
    projection.table_rows = path_rows(json["critical_path"] = describe_path(*path, names));
  } else if (!failed) {
    projection.table_rows = "  no critical path: the run had more events than its journal holds\n";
  }
  if (!failed) projection.table_rows += reference.table_rows();
  projection.json = json.dump(-1, ' ', false, PathJson::error_handler_t::replace);
  return projection;
}

}  // namespace edgedsm::command

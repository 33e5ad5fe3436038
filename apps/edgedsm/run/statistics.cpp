#include "run/statistics.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "run/cause_words.hpp"
#include "run/regions.hpp"
#include "run/summary.hpp"
#include "system.hpp"
#include "virtual_time/floor.hpp"

namespace edgedsm::command {
namespace {

using Json = nlohmann::ordered_json;

/// Null where `object` is no object or lacks the key.
const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

Json describe_config(RunOptions& options) {
  Json config;
  for (const SettingGroup& group : options.groups()) {
    for (const multiedge::Setting& setting : group.settings) {
      std::string key = setting.name();
      std::ranges::replace(key, '-', '_');
      std::visit([&](const auto& value) { config[key] = value; }, setting.value());
      if (group.title == "Lab" && !options.hosts.hosts.empty()) config[key] = nullptr;
    }
  }
  if (options.virtual_time.on) config["lab"] = config["link_type"] = "virtual";
  utsname system{};
  ::uname(&system);
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  config["program"] = options.command.front();
  config["arguments"] = std::vector(options.command.begin() + 1, options.command.end());
  config["version"] = EDGEDSM_VERSION;
  config["hosts"] = options.hosts.hosts.empty()
                        ? std::vector<std::string>(options.nodes, system.nodename)
                        : options.hosts.host_of_each_node();
  config["kernel"] = fmt::format("{} {} {}", system.sysname, system.release, system.machine);
  config["cpus"] = CPU_COUNT(&cpus);
  return config;
}

bool is_list_of_objects(const Json& value) {
  return value.is_array() &&
         std::all_of(value.begin(), value.end(), [](const Json& item) { return item.is_object(); });
}

Json describe_node(std::size_t number, Outcome& outcome) {
  Json node{{"node", number}};
  const std::string& text =
      (outcome.reports[number].empty() ? outcome.partial_reports : outcome.reports)[number];
  if (!text.empty()) {
    const Json report = Json::parse(text, nullptr, false);
    if (report.is_object() && (!report.contains("links") || is_list_of_objects(report["links"]))) {
      node.update(report);
    } else {
      outcome.fail(status::failure,
                   fmt::format("node {} sent a report that cannot be read", number));
    }
  }
  if (number >= outcome.kernel.size()) return node;
  for (std::size_t link = 0; link < outcome.kernel[number].size(); ++link) {
    const KernelCounters& counted = outcome.kernel[number][link];
    Json& kernel = node["links"][link]["kernel"];
    kernel["tx_frames"] = counted.tx_frames;
    kernel["rx_frames"] = counted.rx_frames;
    kernel["tx_bytes"] = counted.tx_bytes;
    kernel["rx_bytes"] = counted.rx_bytes;
    kernel["queue_drops"] = counted.queue_drops;
    kernel["switch_drops"] = counted.switch_drops;
  }
  return node;
}

/// Adds each number in `counters` to the one of the same name in `totals`.
void accumulate(Json& totals, const Json& counters) {
  if (!counters.is_object()) return;
  for (const auto& [name, value] : counters.items()) {
    if (!value.is_number()) continue;
    Json& total = totals[name];
    if (total.is_null()) {
      total = value;
    } else if (total.is_number_unsigned() && value.is_number_unsigned()) {
      total = total.get<std::uint64_t>() + value.get<std::uint64_t>();
    } else {
      total = total.get<double>() + value.get<double>();
    }
  }
}

/// The sum of one group of counters over all nodes, for the whole run or for its timed part.
Json total(const Json& nodes, const char* group, bool timed_part = false) {
  Json totals = Json::object();
  for (const Json& node : nodes) {
    accumulate(totals, member(timed_part ? member(node, "roi") : node, group));
  }
  return totals;
}

void add_to(Summary::Sums& sums, const Json& counters) {
  if (!counters.is_object()) return;
  for (const auto& [name, value] : counters.items()) {
    if (value.is_number()) sums[name] += value.get<double>();
  }
}

Summary summarize(const Json& nodes) {
  Summary summary;
  if (const Json& seconds = member(nodes[0], "roi_seconds"); seconds.is_number()) {
    summary.roi_seconds = seconds.get<double>();
  }
  if (const Json& verified = member(nodes[0], "verified"); verified.is_boolean()) {
    summary.verified = verified.get<bool>();
  }
  summary.partial = member(nodes[0], "partial") == true;
  for (const Json& node : nodes) {
    add_to(summary.time, member(node, "time"));
    add_to(summary.network, member(node, "network"));
    const Json& links = member(node, "links");
    summary.links.resize(std::max(summary.links.size(), links.size()));
    for (std::size_t link = 0; link < links.size(); ++link)
      add_to(summary.links[link], links[link]);
  }
  return summary;
}

/// Whether the user ended the job, and so would like to know why it was taking so long.
bool was_stopped(const Outcome& outcome) {
  return outcome.status == status::timeout || outcome.status == status::of_signal(SIGINT) ||
         outcome.status == status::of_signal(SIGTERM);
}

/// What the protocol's settings came to in this job.
Json describe_protocol(const RunOptions& options) {
  if (options.native) return {};
  Settings settings = options.dsm;
  if (options.profiles.sharing) settings.fit_for_sharing_profile();
  Json protocol{{"name", settings.protocol}, {"stages", nullptr}, {"additions", nullptr}};
  if (settings.is_lazy_release()) {
    protocol["stages"] = settings.stages_on(options.nodes);
    protocol["additions"] = settings.additions();
  }
  return protocol;
}

/// Adds the floor to the statistics of a run in virtual time, and gives its row of the table.
std::string add_floor(Json& run, const Json& nodes, const Projection& projection) {
  if (projection.plan == nullptr) return {};
  run["floor_seconds"] = nullptr;
  run["floor"] = nullptr;
  const std::optional<Floor> floor =
      find_floor(*projection.plan, nodes, run["config"]["threads"], run["config"]["block"]);
  if (!floor) return {};
  run["floor_seconds"] = floor->seconds();
  run["floor"] = {
      {"work", floor->work}, {"data", floor->data}, {"synchronisation", floor->synchronisation}};
  return floor->row(run["roi_seconds"]);
}

}  // namespace

RunStatistics gather_statistics(RunOptions& options, Outcome& outcome,
                                const std::string& sharing_json, const Projection& projection) {
  outcome.reports.resize(options.nodes);
  outcome.partial_reports.resize(options.nodes);
  Json nodes;
  for (std::size_t node = 0; node < outcome.reports.size(); ++node) {
    nodes.push_back(describe_node(node, outcome));
  }
  // A node that only gives its memory has no slots whose time could be lost.
  for (std::size_t node = options.worker_nodes(); node < nodes.size(); ++node) {
    if (nodes[node].contains("sites")) nodes[node]["time"]["idle"] = 0.0;
  }
  book_serial_time(nodes);
  const Json working(nodes.begin(), nodes.begin() + options.worker_nodes());
  const std::vector<std::size_t> idle_nodes = nodes_without_workers(working);
  const Json causes = describe_causes(find_causes(working, options.transport.threads), idle_nodes);
  const bool has_accounts = nodes[0].contains("sites");
  for (Json& node : nodes) node.erase("sites");
  const Summary summary = summarize(nodes);
  if (summary.verified == false)
    outcome.fail(status::failure, "node 0: the program's check failed");

  Json run;
  run["schema"] = 1;
  run["config"] = describe_config(options);
  run["config"]["protocol_settings"] = member(nodes[0], "protocol_settings");
  run["protocol"] = describe_protocol(options);
  run["failed"] = outcome.status != 0;
  run["failure"] = outcome.status != 0 ? Json(outcome.failure) : Json();
  run["exit_status"] = outcome.status;
  run["verified"] = member(nodes[0], "verified");
  run["clock"] = options.virtual_time.on ? "virtual" : "real";
  run["roi_seconds"] = member(nodes[0], "roi_seconds");
  run["run_seconds"] = outcome.seconds;
  run["causes"] = causes;
  run["totals"] = total(nodes, "network");
  run["dsm"] = total(nodes, "dsm");
  run["roi"]["totals"] = total(nodes, "network", true);
  run["roi"]["dsm"] = total(nodes, "dsm", true);
  if (!projection.json.empty()) run.update(Json::parse(projection.json));
  const std::string floor_row = add_floor(run, nodes, projection);
  if (!sharing_json.empty()) run["sharing"] = Json::parse(sharing_json);
  const Json regions = merge_regions(nodes);
  if (!regions.empty()) run["regions"] = regions;
  run["nodes"] = std::move(nodes);

  const bool all_reported = std::ranges::none_of(outcome.reports, &std::string::empty);
  std::string table;
  if (all_reported || (has_accounts && was_stopped(outcome))) {
    table = summary.table(options) + floor_row + projection.table_rows + region_rows(regions) +
            cause_rows(causes, idle_nodes, options.worker_nodes() * options.transport.threads);
  }
  return {run.dump(1, ' ', false, Json::error_handler_t::replace) + '\n', table};
}

}  // namespace edgedsm::command

// docs/statistics.md explains the method. Unless they say otherwise, times here are summed over
// workers.
#include "run/causes.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <utility>

namespace edgedsm::command {
namespace {

using Report = nlohmann::ordered_json;

/// Zero if the node has not reported it.
double figure(const Report& node, const std::string& path) {
  return node.value(Report::json_pointer(path), 0.0);
}

double job_figure(const Report& nodes, const std::string& path) {
  double sum = 0;
  for (const Report& node : nodes) sum += figure(node, path);
  return sum;
}

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

double serial_seconds(const Report& nodes) {
  return figure(nodes[0], "/sites/kinds/serial/seconds");
}

/// What keeps a worker from arriving where the others wait for it.
enum Busy : std::uint8_t { computing, with_data, with_locks, with_atomics, with_calls, busy_count };
using BusyTimes = std::array<double, busy_count>;

struct NodeTimes {
  double slots = 0;
  double timed_seconds = 0;
  bool has_workers = false;
  BusyTimes busy{};
  /// For other workers, outside the serial time.
  double waiting = 0;
  /// The time of slots that had no worker at all.
  double unused = 0;
};

NodeTimes times_of(const Report& node, double slots_a_node, double serial) {
  const double workers = figure(node, "/workers");
  const double mains = figure(node, "/node") == 0 ? 1 : 0;
  const auto spent = [&](const char* account) {
    return workers * node["time"].value(account, 0.0);
  };
  // A `main` that only starts and joins the workers takes no slot from them.
  NodeTimes times{.slots = std::max(slots_a_node, workers - mains), .has_workers = workers > 0};
  for (const Report& seconds : node["time"]) times.timed_seconds += seconds.get<double>();
  const double in_atomics = figure(node, "/sites/kinds/atomics/data_seconds");
  const double in_calls = figure(node, "/sites/kinds/calls/data_seconds");
  times.busy = {std::max(0.0, spent("compute") - mains * serial),
                std::max(0.0, spent("data") + spent("protocol") + spent("traps") +
                                  spent("serving") + spent("preempted") - in_atomics - in_calls),
                spent("lock"), spent("atomics") + in_atomics, spent("calls") + in_calls};
  times.waiting = std::max(
      0.0, spent("barrier") + spent("condition") + spent("idle") + spent("serial") +
               (times.slots - workers) * times.timed_seconds - (times.slots - mains) * serial);
  times.unused = std::max(0.0, times.slots - workers) * times.timed_seconds;
  return times;
}

struct BarrierCost {
  double rounds = 0;
  /// Of barriers whose messages waited behind those of many pages.
  double laden = 0;
};

/// Times that all workers have measured at one barrier, in classes of about the same length.
struct Lengths {
  void add(double more, double more_seconds) {
    counts_by_length.emplace(ratio(more_seconds, more), more);
    count += more;
    seconds += more_seconds;
  }
  /// The sum of the `wanted` shortest.
  double shortest(double wanted) const {
    double sum = 0;
    for (const auto& [length, number] : counts_by_length) {
      sum += length * std::min(number, wanted);
      wanted -= std::min(number, wanted);
    }
    return sum;
  }

  std::multimap<double, double> counts_by_length;
  double count = 0;
  double seconds = 0;
};

struct BarrierRecord {
  /// What the barrier would have cost if all workers had arrived together. There are two lower
  /// bounds. One wait in each meeting is the last arrival's, which is all cost. And no worker waits
  /// for others longer than the longest phase exceeds its own.
  double own_cost() const {
    constexpr double class_width = 1.125;
    const double parties = ratio(waits.count, meetings);
    double cost = parties * waits.shortest(meetings);
    if (phases.count >= 0.9 * waits.count) {
      const double longest =
          phases.seconds - phases.shortest(std::max(0.0, phases.count - meetings));
      cost = std::max(cost, waits.seconds - (parties * longest * class_width - phases.seconds));
    }
    return std::max(0.0, cost - data_seconds);
  }

  Lengths waits;
  Lengths phases;
  double meetings = 0;
  double laden_waits = 0;
  double data_seconds = 0;
};

BarrierCost barrier_cost(const Report& nodes) {
  enum Column : std::uint8_t { barrier_address, parties, laden, count, ns, data_ns, is_phase };
  std::map<std::uint64_t, BarrierRecord> barriers;
  for (const Report& node : nodes) {
    for (const Report& row : node.value(Report::json_pointer("/sites/barriers"), Report::array())) {
      const auto cell = [&](Column column) { return row.at(column).get<double>(); };
      BarrierRecord& barrier = barriers[row.at(barrier_address).get<std::uint64_t>()];
      const auto of_phases = row.at(is_phase).get<bool>();
      (of_phases ? barrier.phases : barrier.waits).add(cell(count), cell(ns) / 1e9);
      if (of_phases) continue;
      barrier.meetings += ratio(cell(count), cell(parties));
      barrier.laden_waits += row.at(laden).get<bool>() ? cell(count) : 0;
      barrier.data_seconds += cell(data_ns) / 1e9;
    }
  }
  BarrierCost cost;
  for (const auto& [unused, barrier] : barriers) {
    const double laden_part = ratio(barrier.laden_waits, barrier.waits.count);
    cost.rounds += barrier.own_cost() * (1 - laden_part);
    cost.laden += barrier.own_cost() * laden_part;
  }
  return cost;
}

/// Charges up to `waiting` to whatever the node that waited least did more of than the others.
BusyTimes blame_for(double waiting, const std::vector<NodeTimes>& nodes) {
  const NodeTimes* slowest = nullptr;
  for (const NodeTimes& node : nodes) {
    if (!node.has_workers) {
      waiting -= node.waiting;
    } else if (slowest == nullptr ||
               node.waiting / node.slots < slowest->waiting / slowest->slots) {
      slowest = &node;
    }
  }
  BusyTimes excess{};
  for (const NodeTimes& node : nodes) {
    for (std::size_t at = 0; node.has_workers && at < busy_count; ++at)
      excess[at] += std::max(0.0, slowest->busy[at] / slowest->slots * node.slots - node.busy[at]);
  }
  const double scale =
      std::clamp(ratio(waiting, std::reduce(excess.begin(), excess.end())), 0.0, 1.0);
  for (double& seconds : excess) seconds *= scale;
  return excess;
}

/// The part of the pages' traffic that is due to false sharing. Each such diff also makes its node
/// fetch the page again, unless updates keep it valid. Updates and loans follow from diffs, so they
/// are divided as the diffs are. A loan moves its page twice.
double falsely_shared_part(const Report& nodes) {
  const auto count = [&](const std::string& name) { return job_figure(nodes, "/roi/dsm/" + name); };
  const double diffs = count("falsely_shared_diffs");
  const double moves =
      diffs + std::min(diffs, count("pages_fetched")) +
      (count("updates_applied") + 2 * count("pages_returned")) * ratio(diffs, count("diffs"));
  const double all = count("diffs") + count("pages_fetched") + count("updates_applied");
  return ratio(moves, std::max(all, moves));
}

/// The part of the pages' traffic that is due to a want of memory.
double thrashing_part(const Report& nodes) {
  const auto count = [&](const std::string& name) { return job_figure(nodes, "/roi/dsm/" + name); };
  const double moves = count("pages_reloaded") + count("pages_spilled");
  return ratio(moves, std::max(moves, count("pages_spilled") + count("pages_fetched") +
                                          count("diffs") + count("updates_applied")));
}

struct HotHome {
  std::size_t node = 0;
  /// From 0 if the node has an even share of the traffic, to 1 if all goes to it or comes from it.
  double part = 0;
};

HotHome hot_home(const Report& nodes) {
  std::vector<double> bytes(nodes.size());
  for (std::size_t from = 0; from < nodes.size(); ++from) {
    for (std::size_t to = 0; to < nodes.size(); ++to) {
      const double sent = figure(nodes[from], "/roi/bytes_to/" + std::to_string(to));
      bytes[from] += sent;
      bytes[to] += sent;
    }
  }
  const double all = std::reduce(bytes.begin(), bytes.end()) / 2;
  const auto working = static_cast<double>(nodes.size() - nodes_without_workers(nodes).size());
  const auto busiest = std::ranges::max_element(bytes);
  const double share = ratio(std::exchange(*busiest, 0), all);
  // Traffic between two nodes has no hot end, and a small excess does not make others queue.
  if (working < 3 || ratio(std::ranges::max(bytes), all) > 0.75 * share) return {};
  const double part = (share - 2 / working) / (1 - 2 / working);
  return {static_cast<std::size_t>(busiest - bytes.begin()), part >= 0.5 ? part : 0};
}

std::vector<Cause::Place> places_of(const Report& nodes, std::initializer_list<const char*> kinds) {
  constexpr std::size_t most_places = 4;
  std::map<std::string, double> seconds_at;
  double all = 0;
  for (const std::string kind : kinds) {
    all += job_figure(nodes, "/sites/kinds/" + kind + "/seconds");
    const Report::json_pointer path("/sites/kinds/" + kind + "/places");
    for (const Report& node : nodes) {
      for (const Report& place : node.value(path, Report::array()))
        seconds_at[place.at("where")] += place.at("seconds").get<double>();
    }
  }
  std::vector<Cause::Place> places;
  places.reserve(seconds_at.size());
  for (const auto& [where, seconds] : seconds_at) places.push_back({where, ratio(seconds, all)});
  std::ranges::sort(places, std::greater(), &Cause::Place::share);
  if (places.size() > most_places) places.resize(most_places);
  return places;
}

}  // namespace

void book_serial_time(Report& nodes) {
  const double serial = serial_seconds(nodes);
  for (Report& node : nodes) {
    if (!node.contains("sites")) continue;
    const double share = figure(node, "/node") == 0 ? 1 - ratio(1, figure(node, "/workers")) : 1;
    double booked = 0;
    for (const char* account : {"idle", "barrier"}) {
      const auto seconds = node["time"][account].get<double>();
      const double moved = std::clamp(serial * share - booked, 0.0, std::max(seconds, 0.0));
      node["time"][account] = seconds - moved;
      booked += moved;
    }
    node["time"]["serial"] = booked;
  }
}

std::vector<std::size_t> nodes_without_workers(const Report& nodes) {
  std::vector<std::size_t> idle;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (nodes[node].contains("sites") && nodes[node]["workers"] == 0) idle.push_back(node);
  }
  return idle;
}

std::vector<Cause> find_causes(const Report& nodes, std::int64_t slots_a_node) {
  if (!nodes[0].contains("sites")) return {};
  const double serial = serial_seconds(nodes);
  std::vector<NodeTimes> times;
  NodeTimes job;
  double capacity = 0;
  for (const Report& node : nodes) {
    if (!node.contains("sites")) continue;
    const NodeTimes& own =
        times.emplace_back(times_of(node, static_cast<double>(slots_a_node), serial));
    std::ranges::transform(job.busy, own.busy, job.busy.begin(), std::plus());
    job.slots += own.slots;
    job.waiting += own.waiting;
    job.unused += own.unused;
    capacity += own.slots * own.timed_seconds;
  }
  const auto take_from_waiting = [&](double most) {
    const double taken = std::min(most, job.waiting);
    job.waiting -= taken;
    return taken;
  };
  const BarrierCost barriers = barrier_cost(nodes);
  const double rounds = take_from_waiting(barriers.rounds);
  job.busy[with_data] += take_from_waiting(barriers.laden);
  const BusyTimes blame = blame_for(job.waiting, times);
  for (const Busy at : {with_data, with_locks, with_atomics, with_calls})
    job.busy[at] += take_from_waiting(blame[at]);
  // Computing can keep the other slots waiting only for as long as it takes. Any more waiting comes
  // from delays that hit the workers in turn.
  const double delays = std::reduce(job.busy.begin() + with_data, job.busy.end());
  const double unexplained = take_from_waiting(
      std::max(0.0, job.waiting - job.unused - (job.slots - 1) * job.busy[computing]));
  for (const Busy at : {with_data, with_locks, with_atomics, with_calls})
    job.busy[at] += unexplained * ratio(job.busy[at], delays);

  std::vector<Cause> causes;
  const auto count = [&](const std::string& counter) {
    return static_cast<std::uint64_t>(job_figure(nodes, "/roi/dsm/" + counter));
  };
  const auto add = [&](Cause cause, double seconds, std::initializer_list<const char*> kinds) {
    if (seconds <= 0) return;
    cause.seconds = seconds / job.slots;
    cause.share = ratio(seconds, capacity);
    cause.places = places_of(nodes, kinds);
    causes.push_back(std::move(cause));
  };
  add({.kind = Cause::Kind::serial}, serial * (job.slots - 1), {"serial"});
  add({.kind = Cause::Kind::imbalance}, job.slots > 1 ? job.waiting : 0, {"barrier", "wait"});
  add({.kind = Cause::Kind::barriers, .count = count("barriers")}, rounds, {"barrier"});
  add({.kind = Cause::Kind::lock, .count = count("lock_waits")}, job.busy[with_locks], {"lock"});
  add({.kind = Cause::Kind::atomics, .count = count("remote_atomics")}, job.busy[with_atomics],
      {"atomics"});
  add({.kind = Cause::Kind::calls_on_node_zero, .count = count("calls_on_node_zero")},
      job.busy[with_calls], {"calls"});
  if (job_figure(nodes, "/roi/traffic/page") + job_figure(nodes, "/roi/traffic/diff") > 0) {
    const double thrashing = job.busy[with_data] * thrashing_part(nodes);
    const double falsely_shared = (job.busy[with_data] - thrashing) * falsely_shared_part(nodes);
    const double moving = job.busy[with_data] - thrashing - falsely_shared;
    add({.kind = Cause::Kind::thrashing, .count = count("pages_evicted") + count("pages_spilled")},
        thrashing, {"data"});
    const HotHome hot = hot_home(nodes);
    const bool faulted = job_figure(nodes, "/sites/kinds/false_sharing/seconds") > 0;
    add({.kind = Cause::Kind::false_sharing, .count = count("falsely_shared_diffs")},
        falsely_shared, {faulted ? "false_sharing" : "data"});
    add({.kind = Cause::Kind::hot_home, .node = hot.node}, moving * hot.part, {"data"});
    add({.kind = Cause::Kind::transfer, .count = count("pages_fetched")}, moving * (1 - hot.part),
        {"data"});
  }
  std::ranges::sort(causes, std::greater(), &Cause::seconds);
  return causes;
}

}  // namespace edgedsm::command

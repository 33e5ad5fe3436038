// Why a run was slow, from the nodes' time accounts and the places at which their workers waited.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace edgedsm::command {

struct Cause {
  enum class Kind : std::uint8_t {
    serial,
    imbalance,
    barriers,
    lock,
    atomics,
    transfer,
    false_sharing,
    hot_home,
    thrashing,
    calls_on_node_zero,
  };
  struct Place {
    /// Empty if it is not known.
    std::string where;
    /// Its part of the time that the nodes recorded for the kind, from 0 to 1.
    double share;
  };

  Kind kind;
  /// The mean over the job's slots, and that as a part of the timed part.
  double seconds = 0;
  double share = 0;
  /// The costliest first.
  std::vector<Place> places;
  /// How many barriers, lock waits, atomics, calls, pages or diffs it stands for.
  std::uint64_t count = 0;
  /// For `hot_home`, that node.
  std::size_t node = 0;
};

/// Adds the account `serial` to each node's `time`. Only node 0 knows how long `main` ran alone, so
/// the nodes have booked that time as `idle` or `barrier`.
void book_serial_time(nlohmann::ordered_json& nodes);

/// The costliest first. It needs `book_serial_time`, and each node's `sites`.
std::vector<Cause> find_causes(const nlohmann::ordered_json& nodes, std::int64_t slots_a_node);

/// The nodes that had no worker in the timed part.
std::vector<std::size_t> nodes_without_workers(const nlohmann::ordered_json& nodes);

}  // namespace edgedsm::command

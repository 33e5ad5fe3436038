// The timed part, and the report that a node hands over at the end.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "protocol/options.hpp"
#include "runtime/messenger.hpp"
#include "runtime/workers.hpp"
#include "stats/counter_table.hpp"
#include "stats/probes.hpp"

namespace edgedsm {

class Recorder {
 public:
  Recorder(Messenger& messenger, const CounterTable& counters, const ProtocolOptions& options,
           const Workers& workers, Probes& probes);

  /// From any worker, for the whole job. Several parts add up. Until the program marks one, the
  /// runtime's own `begin(true)` makes all of `main` the timed part.
  void begin(bool provisional = false);
  void end();
  void set_verified(bool passed);

  /// On node 0, when the program ends.
  void end_if_open();
  /// Node 0's measure of the timed part, which spans every other node's.
  std::int64_t timed_ns() const { return timed_.instant_ns; }
  /// The report, a JSON object. `timed_ns` is node 0's.
  std::string report(std::int64_t timed_ns, std::string_view vm) const;
  /// The same at any time, marked as partial, with the timed part as far as it has come.
  std::string partial_report(std::string_view vm) const;

 private:
  struct Snapshot {
    std::int64_t instant_ns = 0;
    multiedge::Statistics network{};
    CounterTable::Values counters{};
    Histogram::Counts miss_latency{};
    Histogram::Counts lock_latency{};
    /// For each worker that this node may run.
    std::vector<Times> times;

    /// Makes this `later` less this.
    void subtract_from(const Snapshot& later);
  };
  enum class Edge : std::uint8_t { provisional_begin, begin, end, exit };
  struct Mark;

  void mark(Edge edge);
  void take(Snapshot& snapshot) const;
  std::string describe(const Snapshot& timed, std::optional<std::int64_t> job_timed_ns,
                       std::optional<bool> verified, std::string_view vm) const;

  Messenger& messenger_;
  const CounterTable& counters_;
  const ProtocolOptions& options_;
  const Workers& workers_;
  Probes& probes_;
  std::int64_t started_ns_ = now_ns();
  mutable std::mutex mutex_;
  bool open_ = false;
  bool provisional_ = false;
  /// Between parts, their sum. During one, what must be taken from the next snapshot to give it.
  Snapshot timed_;
  Snapshot scratch_;
  std::optional<bool> verified_;
};

}  // namespace edgedsm

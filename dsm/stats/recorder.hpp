// The timed part, and the report that a node hands over at the end.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "coherence/options.hpp"
#include "net/messenger.hpp"
#include "stats/instruments.hpp"

namespace edgedsm {

class Recorder {
 public:
  /// Gives a worker's time account, or null if that worker does not run on this node.
  using Accounts = std::function<const TimeAccount*(int worker)>;

  enum class Naming : bool { addresses, symbols };

  Recorder(Messenger& messenger, const ProtocolOptions& options, Instruments& instruments,
           Accounts accounts, std::function<std::size_t()> peak_bytes, std::uintptr_t load_address);

  /// From any worker, for the whole job. Several parts add up. Until the program marks one, the
  /// runtime's own `begin(true)` makes all of `main` the timed part.
  void begin(bool provisional = false);
  void end();
  void set_verified(bool passed);

  /// On node 0, when the program ends.
  void end_if_open();
  /// Node 0's measure of the timed part, which spans every other node's.
  std::int64_t timed_ns() const { return timed_.instant_ns; }
  /// The report, a JSON object. `timed_ns` is node 0's, and `more` an object with other fields.
  std::string report(std::int64_t timed_ns, std::string_view vm, std::string_view more) const;
  /// The same at any time, marked as partial, with the timed part as far as it has come.
  /// Naming the places of its causes reads the program's symbols, which takes a while.
  std::string partial_report(std::string_view vm, Naming naming) const;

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
  std::vector<Absence> absences(std::int64_t instant_ns) const;
  std::string describe(const Snapshot& timed, std::optional<std::int64_t> job_timed_ns,
                       std::optional<bool> verified, std::string_view vm, Naming naming,
                       std::string_view more = "{}") const;

  Messenger& messenger_;
  const ProtocolOptions& options_;
  Instruments& instruments_;
  Accounts accounts_;
  std::function<std::size_t()> peak_bytes_;
  std::uintptr_t load_address_;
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

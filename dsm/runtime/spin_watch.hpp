// Rescues a worker that spins on a stale copy of a flag that is neither `volatile` nor atomic, or
// that prebuilt code reads. It has the flag's page guarded (sync/rights.hpp), and tells the user.
//
// A worker that has run for most of a second with no fault and no wait is a suspect. If it keeps
// reading a few addresses, the other nodes are asked whether they hold a newer value of those very
// bytes. In a program without races none can, however long it computes.
#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "runtime/read_sampler.hpp"
#include "stats/symbols.hpp"

namespace edgedsm {

struct Runtime;

class SpinWatch {
 public:
  SpinWatch(Runtime& runtime, std::uintptr_t load_address);

  /// From the supervisor's thread, several times a second.
  void check();
  ReadSampler& sampler() { return sampler_; }

 private:
  using Clock = std::chrono::steady_clock;
  struct Question;

  /// A read of bytes of which another node may have a newer value.
  struct Doubt {
    ReadSampler::Read read;
    /// The bytes, without this node's unreleased writes.
    std::uint64_t released;
    /// How often it has been seen, and a peer has then had a newer value.
    int confirmed = 0;
    std::optional<NodeId> newer_at;
  };
  struct Record {
    std::uint64_t waits_begun = 0;
    std::int64_t cpu_ns = 0;
    Clock::time_point due{};
    Clock::duration patience{};
    /// By address. The mutex guards them.
    std::map<std::uintptr_t, Doubt> doubts;
    bool told = false;
  };

  bool is_suspect(const Worker& worker, Clock::time_point now);
  void ask_about(const Worker& worker, ReadSampler::Read read);
  void take(NodeId from, Question question);
  bool has_newer(const Question& question) const;
  void rescue_if_sure(int worker, Record& record);
  void tell(int worker, const Doubt& doubt) const;
  std::string name_of(const Symbols* symbols, std::uintptr_t address) const;

  Runtime& runtime_;
  std::uintptr_t load_address_;
  /// Null if there is nothing to watch for.
  CopyView* copies_;
  Mutex mutex_;
  ReadSampler sampler_;
  /// By worker.
  std::vector<Record> records_{max_workers};
  Clock::time_point rested_{};
};

}  // namespace edgedsm

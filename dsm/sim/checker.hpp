// Knows happens-before, and so the one right answer to each read. It also keeps each page's
// history, for the report of a failure.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/span.hpp"
#include "sim/fibers.hpp"

namespace edgedsm::simulated {

/// How often each step has been taken, over all seeds.
using StepCounts = std::map<std::pair<const char*, const char*>, std::uint64_t>;

/// For each thread of the program, how many releases of its have happened before.
using VectorClock = std::vector<std::uint32_t>;

/// Offsets count from the start of shared memory.
class Checker final : public Probe {
 public:
  Checker(Fibers& fibers, std::size_t page_bytes, std::size_t pages, std::size_t threads,
          StepCounts& steps);

  void release(std::size_t thread, VectorClock& object);
  void acquire(std::size_t thread, const VectorClock& object);
  void wrote(std::size_t thread, std::size_t offset, ConstBytes bytes);
  /// Fails unless the last write of each byte happened before, and `bytes` is what it wrote.
  void read(std::size_t thread, std::size_t offset, ConstBytes bytes);
  // The same for accesses whose synchronisation the checker does not see.
  void wrote(std::size_t offset, ConstBytes bytes);
  void read(std::size_t offset, ConstBytes bytes);
  ConstBytes truth() const { return truth_; }

  /// Of the page that was last concerned.
  std::string history() const;
  /// Summed over the nodes.
  std::uint64_t total(std::string_view name) const;

  Counter& counter(std::string_view name) override { return counters_[name]; }
  Activity enter(Activity activity) override { return activity; }
  void resume(Activity /*outer*/) override {}
  void count_step() override { fibers_.pause(); }

 private:
  static constexpr std::uint8_t nobody = 255;

  struct Entry {
    Time at;
    Page page;
    NodeId node;
    std::int16_t worker;
    std::string_view step;
    std::string_view detail;
    /// For a load or a store.
    std::uint16_t offset;
    std::uint16_t bytes;
    std::byte first;
  };
  struct LastWrite {
    std::uint32_t clock = 0;
    std::uint8_t thread = nobody;
  };

  void on_page_step(Page page, std::string_view step, std::string_view detail) override;
  Entry& log(Page page, std::string_view step);
  void log_access(std::string_view step, std::size_t offset, ConstBytes bytes);

  Fibers& fibers_;
  std::size_t page_bytes_;
  StepCounts& steps_;
  std::vector<std::byte> truth_;
  std::vector<LastWrite> last_writes_;
  std::vector<VectorClock> clocks_;
  std::vector<Entry> entries_;
  std::map<std::string_view, Counter> counters_;
};

}  // namespace edgedsm::simulated

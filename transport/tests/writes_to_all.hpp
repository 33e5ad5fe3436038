// Random writes to all simulated nodes, and a model that checks what they do.
#pragma once

#include <deque>
#include <map>

#include "workload.hpp"

namespace multiedge::test {

/// It runs beside a `Workload`. Any breach throws `std::runtime_error`.
class WritesToAll {
 public:
  WritesToAll(Simulation& simulation, Workload& workload, const Workload::Plan& plan,
              Random& random);
  bool is_done() const { return unfinished_ == 0; }
  /// For when the network has gone quiet: nothing has been stored again.
  void check_the_end() const;

 private:
  struct Write {
    std::size_t writer;
    std::size_t offset;
    std::vector<std::byte> source;
    Flags flags;
    bool strays;  ///< its region is missing on one node
    Time issue_at;
    std::optional<Handle> handle{};
    bool retired = false;
  };

  void serve(std::size_t node);
  void step(std::size_t node);
  void on_notification(std::size_t node, NodeId from, RemoteAddress target, std::uint64_t bytes);
  void retire(Write& write, Status status);
  Bytes memory_of(std::size_t node, const Write& write);

  Simulation& simulation_;
  std::deque<Write> writes_;
  std::vector<std::vector<std::byte>> memories_;
  /// By node and offset.
  std::vector<std::map<std::size_t, int>> notifications_;
  std::size_t unfinished_ = 0;
};

}  // namespace multiedge::test

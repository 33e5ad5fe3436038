// Random operations between simulated nodes, and a model that checks what they do.
#pragma once

#include <deque>
#include <map>

#include "simulation.hpp"

namespace multiedge::test {

/// What a complete operation's memory is overwritten with, so that a second performance shows.
inline constexpr std::byte spent{0xEE};

void require(bool holds, const char* otherwise);
bool is_all(ConstBytes bytes, std::byte value);
/// No byte is zero.
std::vector<std::byte> random_bytes(Random& random, std::size_t count);

/// Every operation has memory of its own at its target, so the model can see at any moment
/// whether it has begun or been performed. Any breach throws `std::runtime_error`.
class Workload {
 public:
  struct Plan {
    std::size_t nodes = 2;
    std::size_t pairs = 2;
    std::size_t operations = 20;  ///< for each pair
    std::size_t longest_bytes = 4000;
    Time longest_pause{};  ///< between two operations
    bool strict = false;
    std::size_t lock_tenures = 0;
    bool serves_in_place = false;
    std::size_t writes_to_all = 0;
  };

  Workload(Simulation& simulation, const Plan& plan, Random& random);
  bool is_done() const { return unfinished_ == 0; }
  /// An operation of that node's that this workload did not issue is to fail.
  void expect_error(std::size_t node) { ++parties_[node].errors_due; }
  /// For when the network has gone quiet: nothing has been performed again.
  void check_the_end() const;

 private:
  enum class Kind : std::uint8_t { write, scatter, masked, read, add, message, stray };
  struct Operation {
    Kind kind = Kind::write;
    Flags flags = Flags::none;
    std::size_t offset = 0;  ///< of its memory at the target
    std::vector<std::byte> source;
    std::vector<std::byte> expected;  ///< its memory afterwards, or what it reads
    std::vector<Piece> pieces;
    std::vector<std::uint64_t> mask;
    std::uint64_t old = 1;
    Handle handle;
    int callbacks = 0;
    bool read_done = false;
    bool retired = false;
  };
  struct Stream {
    std::size_t from;
    std::size_t to;
    std::vector<Operation> operations;
    std::size_t issued = 0;
    std::size_t retired = 0;
    Time next_at{};
  };
  struct Party {
    std::vector<std::byte> memory;
    std::vector<Stream*> streams;
    /// The operations that target this node, by their offset.
    std::map<std::size_t, std::pair<Stream*, std::size_t>> targeted;
    int errors_due = 0;
    std::size_t tenures_left = 0;
    bool in_lock_queue = false;
  };

  void plan_operation(Stream& stream);
  void plan_sparse(Operation& operation);
  void serve(std::size_t node);
  void serve_lock(std::size_t node);
  void step(std::size_t node);
  void issue(const Stream& stream, Operation& operation);
  void retire(const Stream& stream, Operation& operation, Status status);
  Operation& on_callback(std::size_t node, std::size_t offset);
  void check_fences(const Stream& stream, std::size_t number);
  Bytes memory_of(const Stream& stream, const Operation& operation);
  bool has_begun(const Stream& stream, const Operation& operation);
  bool is_performed(const Stream& stream, const Operation& operation);

  Simulation& simulation_;
  const Plan plan_;
  Random& random_;
  std::deque<Stream> streams_;
  std::vector<Party> parties_;
  std::size_t unfinished_ = 0;
  LockId lock_;
  std::size_t lock_holder_ = max_nodes;
  std::uint64_t tenures_ = 0;
};

}  // namespace multiedge::test

// Which of a connection's operations are complete, and how they ended.
#pragma once

#include <algorithm>

#include "core/pool.hpp"
#include "multiedge/types.hpp"

namespace multiedge {

/// Operations are numbered from 1 and complete in that order, so a handle is only a number.
class Completions {
 public:
  explicit Completions(Pool& pool) : pool_(pool) {}
  ~Completions();
  Completions(const Completions&) = delete;
  Completions& operator=(const Completions&) = delete;

  std::uint64_t issue() { return ++issued_; }
  /// The operation just issued also waits for `bytes` of results, which go to `destination`
  /// unless that is null.
  void expect_result(std::byte* destination, std::uint64_t bytes);

  void on_performed(std::uint64_t operation) { performed_ = std::max(performed_, operation); }
  /// False if no such result is expected.
  bool on_result(std::uint64_t operation, std::uint64_t position, ConstBytes result);
  /// `forfeited_bytes` of its results will not come. True the first time that `operation` fails.
  bool on_failure(std::uint64_t operation, Status status, std::uint64_t forfeited_bytes);
  /// Ends every incomplete operation with `status`.
  void abandon(Status status);

  std::uint64_t issued() const { return issued_; }
  std::uint64_t performed() const { return performed_; }
  /// This operation and all before it are complete.
  std::uint64_t completed() const {
    return expected_ != nullptr ? std::min(performed_, expected_->operation - 1) : performed_;
  }
  bool expects_results() const { return expected_ != nullptr; }
  std::uint64_t expected_bytes() const { return expected_bytes_; }
  bool any_failed() const { return failures_ != nullptr || abandoned_with_ != Status::ok; }
  /// How a complete operation ended.
  Status outcome(std::uint64_t operation) const;
  /// How the first that failed ended, among those up to `last`.
  Status first_failure(std::uint64_t last) const;

 private:
  struct Expected {
    Expected* next;
    std::uint64_t operation;
    std::byte* destination;
    std::uint64_t bytes;
    std::uint64_t missing_bytes;
  };
  /// Newest first. They are kept for good, since a handle may be tested at any time.
  struct Failure {
    Failure* next;
    std::uint64_t operation;
    std::uint64_t highest;  ///< among this and the older ones, which ends a search early
    Status status;
  };

  bool take_result(std::uint64_t operation, std::uint64_t position, std::uint64_t bytes,
                   const std::byte* result);
  void forget_expected();

  Pool& pool_;
  std::uint64_t issued_ = 0;
  std::uint64_t performed_ = 0;
  Expected* expected_ = nullptr;
  Expected** expected_end_ = &expected_;
  /// The entry before the last result's. A frame's results are consecutive, but it may come early.
  Expected* searched_to_ = nullptr;
  std::uint64_t expected_bytes_ = 0;
  Failure* failures_ = nullptr;
  const Failure* first_failure_ = nullptr;
  std::uint64_t abandoned_after_ = 0;
  Status abandoned_with_ = Status::ok;
};

}  // namespace multiedge

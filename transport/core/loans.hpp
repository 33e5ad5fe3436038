// Reads whose replies are sent straight from the memory that they ask for.
//
// A lost frame is sent again from that memory, so such a read lasts until its reply has arrived.
// Only then does its request frame count as performed, and so fences hold.
#pragma once

#include <optional>

#include "core/invariant.hpp"
#include "core/pool.hpp"
#include "core/units.hpp"
#include "multiedge/types.hpp"

namespace multiedge {

struct Loan {
  RemoteAddress source;
  std::uint64_t bytes;
  /// The request frame, if this is the last loan that it took.
  std::optional<Sequence> frame{};
};

/// They come back in the order in which they were made.
class Loans {
 public:
  explicit Loans(Pool& pool) : pool_(pool) {}
  ~Loans() {
    while (oldest_ != nullptr) drop_oldest();
  }
  Loans(const Loans&) = delete;
  Loans& operator=(const Loans&) = delete;

  /// Its reply is in the frames before `replies_end`.
  void add(Loan loan, Sequence replies_end) {
    invariant(oldest_ == nullptr || newest_->replies_end <= replies_end,
              "loans come back in the order in which they were made");
    auto* entry = pool_.make<Entry>(nullptr, loan, replies_end);
    (oldest_ == nullptr ? oldest_ : newest_->next) = entry;
    newest_ = entry;
  }
  void end_frame(Sequence frame) {
    invariant(oldest_ != nullptr && !newest_->loan.frame,
              "a frame outlasts the loans that it took");
    newest_->loan.frame = frame;
  }

  /// The peer has all reply frames before `arrived`.
  bool has_one(Sequence arrived) const {
    return oldest_ != nullptr && oldest_->replies_end <= arrived;
  }
  std::optional<Loan> take(Sequence arrived) {
    if (!has_one(arrived)) return std::nullopt;
    const Loan loan = oldest_->loan;
    drop_oldest();
    return loan;
  }

 private:
  struct Entry {
    Entry* next;
    Loan loan;
    Sequence replies_end;
  };
  void drop_oldest() { pool_.destroy(std::exchange(oldest_, oldest_->next)); }

  Pool& pool_;
  Entry* oldest_ = nullptr;
  Entry* newest_ = nullptr;
};

}  // namespace multiedge

// Sparse Cholesky factorisation, A = L * transpose(L), by domains and block fan-out.
#pragma once

#include <span>

#include "check.hpp"
#include "harness.hpp"
#include "plan.hpp"
#include "process_statistics.hpp"

namespace splash::cholesky {

/// Says that a piece is finished.
struct Message {
  enum { block, domain } kind;
  Index index;
};

/// A worker's queue. It has room for all that will ever be sent to it, and a page of its own.
class alignas(page_bytes) Inbox {
 public:
  explicit Inbox(std::size_t capacity)
      : messages_(edgedsm::allocate<Message>(capacity + 1, "messages")) {}

  void post(Message message) {
    const edgedsm::Guard guard(lock_);
    messages_[posted_++] = message;
    if (awaited_) arrival_.signal();
  }

  /// Waits for messages beyond the first `taken`, and returns them.
  std::span<const Message> wait(std::size_t taken) {
    const edgedsm::Guard guard(lock_);
    if (posted_ == taken) {
      awaited_ = true;
      arrival_.wait(lock_, [&] { return posted_ > taken; });
      awaited_ = false;
    }
    return {messages_ + taken, messages_ + posted_};
  }

  /// The owner's first touch, which makes its node the home.
  void open() { posted_ = 0; }

 private:
  edgedsm::Lock lock_;
  edgedsm::Condition arrival_;
  bool awaited_ = false;
  std::size_t posted_ = 0;
  Message* messages_;
};

enum Phase { in_domains, in_blocks, waiting };

struct Problem {
  Team team;
  Plan plan;
  std::int64_t cache_bytes;
  std::span<Inbox> inboxes;
  std::span<PhaseTimes> times;
};

std::span<Inbox> make_inboxes(const Plan& plan, int workers);
/// Writes A's entries into a block, and zeros where it has none.
void assemble(const Plan& plan, const Block& block);
/// Each worker calls this: it assembles its blocks, then takes part in the timed factorisation.
void factor(Problem& problem, int worker);

/// A and its factor, for the checks.
struct Result {
  const Pattern& input;
  /// The input's number for each of the factor's rows and columns.
  std::span<const Index> input_column;
  const Plan& plan;
};

/// Compares L(transpose(L) v) with Av for a random v, relative to A's diagonal.
WorstError product_error(const Result& result);
/// Solves for A's row sums, and compares the solution with all ones.
WorstError solution_error(const Result& result);

}  // namespace splash::cholesky

// Virtual time's stand-ins for the descriptors that the driver's threads sleep on. A link's source
// has the link's number.
#pragma once

#include "virtual/thread_clock.hpp"

namespace multiedge::virtual_time {

/// Throws if the node has none left.
int open_source();
void close_source(int source);
/// Makes it ready from `time` on, for the price of `cost`.
void set_source(int source, Time time, double Machine::* cost);
void set_member(int set, int member, bool included);
/// Whether it is set for any time at all.
bool was_set(int source);

/// A pass of the engine: it waits for its turn, and then runs to its end. Nothing in real time.
class Pass {
 public:
  enum Kind : bool { only_sends, receives };

  explicit Pass(Kind kind) : clock_(ThreadClock::own()) {
    if (clock_ != nullptr) clock_->begin_pass(kind == receives);
  }
  ~Pass() {
    if (clock_ != nullptr) clock_->end_pass();
  }
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;

 private:
  ThreadClock* clock_;
};

}  // namespace multiedge::virtual_time

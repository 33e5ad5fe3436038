#include "net/chores.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace edgedsm {

Chores::Chores(Fabric& fabric, Waiter& waiter, Probe& probe, const Tuning& tuning)
    : fabric_(fabric),
      waiter_(waiter),
      probe_(probe),
      tuning_(tuning),
      chores_shared_(probe.counter("chores_shared")),
      ring_(tuning.queued_chores) {}

std::size_t Chores::idle_others() const {
  const std::size_t idle = idle_;
  return idle - (idle != 0 && waiter_.this_thread().is_idle ? 1 : 0);
}

// Two batches for each thread make up for batches that cost more than others.
std::size_t Chores::batch_size(std::size_t pages) const {
  const std::size_t helpers = idle_others();
  const std::size_t even = helpers == 0 ? pages : pages / (2 * (helpers + 1));
  return std::min(std::max(even, tuning_.least_shared_pages), tuning_.batch_pages);
}

bool Chores::queue(const Chore& chore) {
  {
    const std::scoped_lock lock(mutex_);
    if (queued_ == ring_.size()) return false;
    ring_[(oldest_ + queued_) % ring_.size()] = chore;
    ++queued_;
  }
  chores_shared_.add();
  // Pairs with the end of a wait: either that thread sees the chore, or this sees that it has left.
  idle_ == 0 ? run_all() : waiter_.wake();
  return true;
}

bool Chores::run_one() {
  if (queued_ == 0) return false;
  std::unique_lock lock(mutex_);
  if (queued_ == 0) return false;
  const Chore chore = ring_[oldest_];
  oldest_ = (oldest_ + 1) % ring_.size();
  --queued_;
  lock.unlock();
  const Booked working(probe_, Activity::protocol);
  chore.run(chore.work.data());
  fabric_.flush();
  return true;
}

void Chores::run_all() {
  while (run_one()) {
  }
}

void Chores::run_on_many(std::size_t threads, multiedge::Predicate work) {
  std::atomic<std::size_t> helping{0};
  const auto help = [&work, &helping, &waiter = waiter_] {
    work();
    // The caller's frame may be gone straight after.
    if (--helping == 0) waiter.end_stalls();
  };
  for (std::size_t called = 1; called < threads && called <= idle_others(); ++called) {
    ++helping;
    if (!queue(chore_of(help))) --helping;
  }
  helping == 0 ? void(work()) : waiter_.work_beside_helpers(work);
  if (helping == 0) return;
  // The threads that were called may be stalled on a mutex that the caller holds.
  run_all();
  waiter_.stall_until([&] { return helping == 0; });
}

void Chores::help_while_blocked(std::string_view what, std::uintptr_t object,
                                multiedge::Predicate done) {
  const auto wait_until = [&](multiedge::Predicate ready) {
    what.empty() ? waiter_.wait_until(ready) : waiter_.block(what, object, ready);
  };
  if (!tuning_.has_helpers) return wait_until(done);
  Thread& thread = waiter_.this_thread();
  invariant(!thread.is_idle, "neither a chore nor a callback waits");
  thread.is_idle = true;
  ++idle_;
  for (;;) {
    wait_until([&] { return queued_ != 0 || done(); });
    if (done()) break;
    run_one();
    // Each link takes one thread at a time, so frames that were left until the chores are done
    // would keep most threads waiting.
    constexpr int most_passes = 8;
    for (int pass = 0; pass < most_passes && queued_ != 0 && waiter_.take_frames();) ++pass;
  }
  thread.is_idle = false;
  if (--idle_ == 0) run_all();
}

}  // namespace edgedsm

// The seam that hides threads: waiting, waking, mutexes and the time.
#pragma once

#include <mutex>
#include <string_view>

#include "edgedsm/fabric.hpp"

namespace edgedsm {

struct Thread;

/// A thread that holds a mutex or a page's lock, or is in a callback, may stall but must not wait.
class Waiter {
 public:
  virtual ~Waiter() = default;

  /// What the runtime remembers about the calling thread.
  virtual Thread& this_thread() = 0;
  /// The time since an arbitrary instant.
  virtual Duration now() = 0;

  /// Sends what has been issued, and waits. `done` is asked again after each callback, each
  /// completed operation and each `wake`.
  virtual void wait_until(multiedge::Predicate done) = 0;
  /// The same, for something that only another worker can bring about. A report of a deadlock says
  /// "waits for `what` `object`".
  virtual void block(std::string_view what, std::uintptr_t object, multiedge::Predicate done) = 0;
  virtual multiedge::Status wait(Handle handle) = 0;
  virtual void wake() = 0;
  /// Deals with some of the frames that have come, on a link that no other thread is reading.
  /// Returns whether there were any.
  virtual bool take_frames() { return false; }

  /// Sleeps as a mutex does, until another thread of this node has finished work for which that
  /// thread needs no answer from the network. `done` is asked again after each `end_stalls`.
  virtual void stall_until(multiedge::Predicate done) = 0;
  virtual void end_stalls() = 0;

  virtual void lock(std::mutex& mutex) = 0;
  virtual void unlock(std::mutex& mutex) = 0;

  /// Runs the caller's part of work that it has asked other threads to share. Virtual time must
  /// know of that, since it otherwise lets no other thread of the node run until a mutex is free
  /// again.
  virtual void work_beside_helpers(multiedge::Predicate work) { work(); }
  /// Runs work that takes access to many runs of pages away, and that does not wait. The node's
  /// receive threads sleep meanwhile, since each change would otherwise interrupt them.
  virtual void protect_many(multiedge::Predicate work) { work(); }
  /// As `wait_until`, for a wait that may be long. Here and in `block` other threads may call
  /// `done`, so it must take no lock.
  virtual void wait_long(multiedge::Predicate done) { wait_until(done); }
};

/// A mutex at which the simulator can switch threads.
class Mutex {
 public:
  explicit Mutex(Waiter& waiter) : waiter_(waiter) {}

  void lock() { waiter_.lock(mutex_); }
  void unlock() { waiter_.unlock(mutex_); }

 private:
  Waiter& waiter_;
  std::mutex mutex_;
};

}  // namespace edgedsm

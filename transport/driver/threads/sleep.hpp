// The ways in which threads sleep and are woken. Only the constructors throw.
#pragma once

#include <sys/epoll.h>

#include <mutex>
#include <span>

#include "core/units.hpp"
#include "link/system.hpp"

namespace multiedge {

Time monotonic_now();

/// A descriptor that is readable from `ring` until `clear`.
class Bell {
 public:
  Bell();
  int descriptor() const { return fd_.get(); }
  void ring() const;
  void clear() const;

 private:
  Descriptor fd_;
};

/// A descriptor that is readable once a deadline has passed.
class Alarm {
 public:
  Alarm();
  int descriptor() const { return fd_.get(); }
  /// Makes sure that it rings by `deadline`. Costs nothing if it already will.
  void ring_by(Time deadline);
  Time deadline() const { return set_for_.load(); }
  bool has_rung(Time now) const { return now >= set_for_.load(); }
  /// Silences it. A `ring_by` must follow, with a deadline that is read after this call.
  void reset(Time deadline);

 private:
  void set(Time deadline);

  Descriptor fd_;
  std::mutex mutex_;
  std::atomic<Time> set_for_ = never;
};

/// An epoll instance, which is itself readable while one of its members is.
class WatchSet {
 public:
  WatchSet();
  int descriptor() const { return fd_.get(); }
  void add(int member, std::uint32_t tag) const;
  void set_muted(int member, bool muted) const;
  std::span<epoll_event> wait(std::span<epoll_event> events, int timeout_ms) const;

 private:
  Descriptor fd_;
};

/// A counter that threads can sleep on.
class Epoch {
 public:
  std::uint32_t get() const { return value_.load(); }
  void advance();
  /// Returns at once if the counter is no longer `seen`.
  void sleep(std::uint32_t seen);

 private:
  std::atomic<std::uint32_t> value_ = 0;
  std::atomic<std::uint32_t> sleepers_ = 0;
};

}  // namespace multiedge

// The ways in which threads sleep and are woken, in real and in virtual time. Only the constructors
// throw.
#pragma once

#include <sys/epoll.h>

#include <mutex>
#include <optional>
#include <span>

#include "core/units.hpp"
#include "link/system.hpp"

namespace multiedge {

Time monotonic_now();

/// A descriptor or, in virtual time, the source that stands in for one.
class Waitable {
 public:
  Waitable(int (*open)(), const char* failure);
  ~Waitable();
  Waitable(Waitable&& other) noexcept;
  int get() const { return real_ ? real_->get() : source_; }
  bool is_virtual() const { return !real_; }

 private:
  std::optional<Descriptor> real_;
  int source_ = -1;
};

/// Sleeps until one of two descriptors is readable, and returns whether the second may be.
bool sleep_on_either(int first, int second);

/// A descriptor that is readable from `ring` until `clear`.
class Bell {
 public:
  Bell();
  int descriptor() const { return fd_.get(); }
  void ring() const;
  void clear() const;

 private:
  Waitable fd_;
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

  Waitable fd_;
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
  Waitable fd_;
};

/// A counter that threads can sleep on.
class Epoch {
 public:
  std::uint32_t get() const { return value_.load(); }
  void advance();
  /// Returns at once if the counter is no longer `seen`.
  void sleep(std::uint32_t seen);
  /// In virtual time a spinning thread does not poll. It jumps to the moment at which one of two
  /// descriptors is readable or the counter is no longer `seen`, or else to `deadline`.
  void skip_spinning(std::uint32_t seen, int first, int second, Time deadline);
  /// In virtual time, moves the caller on to the last advance, if it has seen that too early.
  void catch_up() const;

 private:
  std::atomic<Time> advanced_at_{};
  std::atomic<std::uint32_t> advanced_by_ = 0;
  std::atomic<std::uint32_t> value_ = 0;
  std::atomic<std::uint32_t> sleepers_ = 0;
};

}  // namespace multiedge

// How much memory a node has left, and the waits that keep it within its bound.
#pragma once

#include <atomic>
#include <functional>

#include "edgedsm/probe.hpp"
#include "edgedsm/waiter.hpp"

namespace edgedsm {

/// All in pages.
struct MemoryUse {
  /// The shared pages that have memory here.
  std::size_t resident;
  /// How many may have, given what else the node needs.
  std::size_t bound;
  /// The node may grow this far before `refresh`, since others may be taking from the same host.
  std::size_t sure_bound;
  /// An eviction frees about so many. A node begins one when it has less room than that.
  std::size_t batch;
};

/// The seam that hides the kernel's count of memory.
class MemoryGauge {
 public:
  virtual ~MemoryGauge() = default;
  /// Quick, and safe in a callback and in the fault handler.
  virtual MemoryUse measure() = 0;
  /// Finds out what the host has left. Only an ordinary thread may call it.
  virtual void refresh() {}
};

/// Nothing is counted page by page. Whoever may be about to give pages memory *charges* them, and
/// every so many charged pages the node asks its gauge. So a program that fits pays one addition
/// for each fault.
class Room {
 public:
  Room(Waiter& waiter, Probe& probe) : waiter_(waiter), probe_(probe) {}

  /// `on_short` asks for an eviction, and must not wait. If it is empty, the node only measures.
  void use(MemoryGauge& gauge, std::function<void()> on_short) {
    gauge_ = &gauge;
    on_short_ = std::move(on_short);
    bound_ = gauge.measure().bound;
  }

  void charge(std::size_t pages) {
    const auto cost = static_cast<std::int64_t>(pages);
    if (gauge_ != nullptr && budget_.fetch_sub(cost, std::memory_order_relaxed) <= cost) check();
  }
  /// The same, but waits while the node is over its bound.
  void take(std::size_t pages) {
    charge(pages);
    if (!is_over_) return;
    const Booked waiting(probe_, Activity::data);
    waiter_.wait_until([this] { return !is_over_ || is_unbounded_; });
  }
  /// Measures, and asks for an eviction if one is due.
  MemoryUse check() {
    const MemoryUse use = measure();
    if (is_short_) on_short_();
    return use;
  }
  /// For the thread that evicts.
  MemoryUse measure_afresh() {
    gauge_->refresh();
    return measure();
  }
  /// The job is ending, and nothing is evicted any more.
  void lift_bound() {
    is_unbounded_ = true;
    waiter_.wake();
  }
  bool is_bounded() const { return !is_unbounded_; }

  /// These are as of the last measurement.
  std::size_t bound() const { return bound_; }
  /// Guesses should not take memory.
  bool is_short() const { return is_short_; }
  /// The node is so far over its bound that its peers' requests must be what is filling it.
  bool is_overrun() const { return is_overrun_ && !is_unbounded_; }

 private:
  MemoryUse measure() {
    const MemoryUse use = gauge_->measure();
    bound_ = use.bound;
    budget_ = static_cast<std::int64_t>(use.batch / 2);
    if (!on_short_ || is_unbounded_) return use;
    is_short_ = use.resident + use.batch > use.sure_bound;
    is_overrun_ = use.resident > use.bound + use.batch;
    const bool is_over = use.resident > use.sure_bound;
    if (is_over_.exchange(is_over) && !is_over) waiter_.wake();
    return use;
  }

  Waiter& waiter_;
  Probe& probe_;
  MemoryGauge* gauge_ = nullptr;
  std::function<void()> on_short_;
  std::atomic<std::int64_t> budget_{0};
  std::atomic<std::size_t> bound_{SIZE_MAX};
  std::atomic<bool> is_short_{false};
  std::atomic<bool> is_over_{false};
  std::atomic<bool> is_overrun_{false};
  std::atomic<bool> is_unbounded_{false};
};

}  // namespace edgedsm

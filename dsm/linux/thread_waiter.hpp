// Real threads: a thread that waits drives the transport itself.
#pragma once

#include "base/thread.hpp"
#include "linux/worker.hpp"
#include "multiedge/virtual_time.hpp"

namespace edgedsm {

class ThreadWaiter final : public Waiter {
 public:
  /// The endpoint need not have been constructed yet.
  ThreadWaiter(multiedge::Endpoint* endpoint, int slots) : endpoint_(endpoint), slots_(slots) {}

  Thread& this_thread() override { return thread_; }
  Duration now() override { return Duration(now_ns()); }

  void wait_until(multiedge::Predicate done) override { endpoint_->wait_until(done); }
  void block(std::string_view what, std::uintptr_t object, multiedge::Predicate done) override {
    if (done()) return endpoint_->flush();
    const Waiting waiting({what, object, &done});
    wait_long(done);
  }
  // A waiter spins, and takes every frame. That must not keep another worker from their one core.
  void wait_long(multiedge::Predicate done) override {
    if (this_worker == nullptr) return wait_until(done);
    std::optional<Duration> crowded_at;
    const auto gives_way = [&] {
      int awake = awake_workers;
      if (awake <= slots_) return false;
      if (!crowded_at) crowded_at = now();
      return now() - *crowded_at >= crowded_spin &&
             awake_workers.compare_exchange_strong(awake, awake - 1);
    };
    bool rests = false;
    endpoint_->wait_until([&] { return done() || (rests = gives_way()); });
    if (!rests) return;
    endpoint_->rest_until(done);
    ++awake_workers;
  }
  multiedge::Status wait(Handle handle) override { return endpoint_->wait(handle); }
  void wake() override { endpoint_->wake(); }
  bool take_frames() override { return endpoint_->progress(); }

  void stall_until(multiedge::Predicate done) override {
    // Pairs with `end_stalls`: either that sees this thread, or `done` sees what it has ended.
    ++stalled_;
    endpoint_->stall_until(done);
    --stalled_;
  }
  void end_stalls() override {
    if (stalled_ != 0) endpoint_->end_stalls();
  }

  void lock(std::mutex& mutex) override { mutex.lock(); }
  void unlock(std::mutex& mutex) override { mutex.unlock(); }

  void work_beside_helpers(multiedge::Predicate work) override {
    const multiedge::virtual_time::Interleaved interleaved;
    work();
  }
  void protect_many(multiedge::Predicate work) override {
    endpoint_->begin_hush();
    work();
    endpoint_->end_hush();
  }

 private:
  // Initial-exec, or a thread's first use would call malloc, perhaps in the fault handler.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local Thread thread_{};

  /// The other worker may be asleep in the kernel, so a short wait is still spent spinning.
  static constexpr Duration crowded_spin = std::chrono::microseconds(30);

  multiedge::Endpoint* endpoint_;
  int slots_;
  std::atomic<int> stalled_{0};
};

}  // namespace edgedsm

// An endpoint's parts, from opening its links to closing them.
#pragma once

#include <optional>

#include "driver/hardware.hpp"
#include "driver/kernel_memory.hpp"
#include "driver/threads/progress.hpp"
#include "multiedge/endpoint.hpp"

namespace multiedge {

class Endpoint::Engine final : private Clock {
 public:
  Engine(Job& job, Config config);

  const Job& job() const { return job_; }
  const Placement& placement() const { return hardware_.placement(); }
  Epoch& stalls() { return stalls_; }
  /// Throws after `connect`.
  Services& services();

  void connect();
  void close();
  bool has_spare_core() const { return hardware_.progress_plan().has_spare_core; }
  bool is_connected() const { return connected_; }

  /// Calls `operation` on the node, and sends what it has queued.
  Handle issue(NodeId peer, Flags flags, const auto& operation) {
    if (!connected_) return {peer, Status::closed};
    return progress_->issue(flags, [&] { return operation(*node_); });
  }
  Status wait(Handle handle);
  Status drain();
  Statistics statistics() const;

  // These need `is_connected`.
  Node& node() { return *node_; }
  Progress& progress() { return *progress_; }

 private:
  Time now() const override { return monotonic_now(); }
  void use_scheduler(std::span<const LinkSpeed> speeds);
  void sample_links();
  void count_last_frames();

  Job& job_;
  const Config config_;
  Hardware hardware_;
  std::optional<KernelPageMover> page_mover_;
  Services services_;
  Pool pool_;
  std::vector<Rail> rails_;
  /// A scheduler that has been replaced may still be in use by another thread.
  std::vector<std::unique_ptr<Scheduler>> schedulers_;
  Context context_;
  std::optional<Node> node_;
  std::optional<Pump> pump_;
  std::optional<Progress> progress_;
  std::atomic<bool> connected_ = false;
  std::atomic<bool> closing_ = false;
  std::atomic<bool> closed_ = false;
  Statistics final_statistics_;
  Epoch stalls_;
};

}  // namespace multiedge

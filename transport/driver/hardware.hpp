// A node's share of its host: its links, and the cores for its threads.
#pragma once

#include "driver/threads/placement.hpp"
#include "driver/threads/progress.hpp"
#include "link/link.hpp"
#include "multiedge/config.hpp"
#include "multiedge/job.hpp"
#include "node/schedulers/schedulers.hpp"

namespace multiedge {

/// Whether that kind of link, in that copy mode, has runs at all.
bool can_send_runs(const Config& config);
/// On a real cluster, `fit_to_wiring` has replaced `auto` by now. Elsewhere it stands for a veth.
Runs runs_of(const Config& config);
/// For a link with one inlet and one flow.
LinkOptions options_for(const Config& config, const std::string& nic);

class Hardware {
 public:
  /// Opens the links. Throws if the settings cannot be met.
  Hardware(const Job& job, const Config& config);
  ~Hardware();
  Hardware(const Hardware&) = delete;
  Hardware& operator=(const Hardware&) = delete;

  /// Collective: on a real cluster, lets nodes that share an Ethernet NIC reach each other.
  void meet_host_mates(Job& job, const Config& config);
  /// From now on every frame is encrypted.
  void seal(const Job::Key& key, NodeId self);
  /// From now on every frame sent is captured, if the launcher wants that.
  void tap(Job& job);

  std::vector<Link*> links() const;
  const std::vector<LinkSpeed>& speeds() const { return speeds_; }
  const Placement& placement() const { return placement_; }
  const ProgressPlan& progress_plan() const { return progress_plan_; }
  /// See `Tuning::crowding`.
  int crowding() const { return crowding_; }

 private:
  void weigh_links(const Config& config, const std::vector<std::string>& nics);
  void plan_threads(const Job& job, const Config& config, const std::vector<std::string>& nics);
  void open_links(const Config& config, const std::vector<std::string>& nics, std::size_t senders);

  std::vector<LinkSpeed> speeds_;
  Placement placement_;
  ProgressPlan progress_plan_;
  int crowding_ = 1;
  std::vector<std::unique_ptr<Link>> links_;
};

}  // namespace multiedge

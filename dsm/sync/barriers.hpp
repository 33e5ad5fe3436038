// Barriers.
#pragma once

#include <array>
#include <atomic>

#include "sync/teams.hpp"
#include "sync/wait_queues.hpp"

namespace edgedsm {

/// A barrier of a whole team gathers each node's workers, and the nodes then meet in log2(nodes)
/// rounds of dissemination. For any other set of workers, a manager counts arrivals.
class Barriers final : private Rendezvous {
 public:
  Barriers(Messenger& messenger, const Teams& teams);

  void wait(std::uintptr_t barrier, int workers);

 private:
  /// What has come in for one round. A partner can be one meeting ahead, never two.
  struct Round {
    std::atomic<std::uint64_t> arrived{0};
    std::array<std::atomic<std::uint32_t>, 2> votes{};
    std::uint64_t consumed = 0;
  };

  void wait_for_team(std::uintptr_t barrier, int team);
  void wait_at_manager(std::uintptr_t barrier, int workers);

  std::uint32_t meet(std::uint32_t votes) override;
  bool whole_job() const override { return team_nodes_ == messenger_.nodes(); }
  bool other_threads() const override { return teams_.other_threads(); }

  Messenger& messenger_;
  const Teams& teams_;
  Counter& barriers_;
  Counter& rounds_sent_;

  std::atomic<int> arrived_here_{0};
  std::atomic<std::uint64_t> generation_{0};
  // Set by the node's last worker to arrive, which alone meets the other nodes.
  std::uintptr_t current_ = 0;
  std::size_t team_nodes_ = 0;
  std::array<Round, std::bit_width(max_nodes)> rounds_;

  Mutex mutex_;
  WaitQueues arrivals_;
};

}  // namespace edgedsm

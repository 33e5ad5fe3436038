// Barriers.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "sync/teams.hpp"
#include "sync/wait_queues.hpp"

namespace edgedsm {

/// A barrier of a whole team gathers each node's workers, and the nodes then meet in log2(nodes)
/// rounds of dissemination. For any other set of workers, a manager counts arrivals.
class Barriers final : private Rendezvous {
 public:
  Barriers(Messenger& messenger, const Teams& teams);

  using Note = std::array<std::byte, 160>;
  /// What a team's barrier can do besides.
  struct Agenda {
    /// Becomes true for all if it is for any.
    bool vote = false;
    /// If all give one, worker 0's is copied to the others'.
    Note* note = nullptr;
    /// While it waits, the worker calls `work` whenever `has_work`. The barrier does not publish
    /// what that writes, and `work` must return soon once every worker has arrived.
    const multiedge::Predicate* has_work = nullptr;
    const multiedge::Predicate* work = nullptr;
  };

  void wait(std::uintptr_t barrier, int workers);
  /// For any threads. True in exactly one of them.
  bool wait_and_choose(std::uintptr_t barrier, int workers);
  /// For any threads, with no vote and no note.
  void wait_working(std::uintptr_t barrier, int workers, const Agenda& agenda);
  /// For every worker of the caller's team.
  void wait(std::uintptr_t barrier, Agenda& agenda);

 private:
  struct Ballot {
    std::uint32_t protocol_votes;
    bool vote;
  };
  struct RoundMessage;
  struct NotedRoundMessage;
  /// What has come in for one round. A partner can be one meeting ahead, never two.
  struct Round {
    std::atomic<std::uint64_t> arrived{0};
    std::array<Ballot, 2> ballots{};
    std::array<std::optional<Note>, 2> notes{};
    std::uint64_t consumed = 0;
  };

  void wait_for_team(std::uintptr_t barrier, int team, Agenda& agenda);
  void work_until(std::uintptr_t barrier, const Agenda* agenda, multiedge::Predicate done);
  void hear(const RoundMessage& message, const Note* note);
  void work_in_team_until(std::uintptr_t barrier, const Agenda& agenda, multiedge::Predicate done);
  void stop_work();
  bool wait_at_manager(std::uintptr_t barrier, int workers, const Agenda* agenda = nullptr);

  std::uint32_t meet(std::uint32_t votes) override;
  bool whole_job() const override { return team_nodes_ == messenger_.nodes(); }
  bool other_threads() const override { return teams_.other_threads(); }

  Messenger& messenger_;
  const Teams& teams_;
  Counter& barriers_;
  Counter& rounds_sent_;

  std::atomic<int> arrived_here_{0};
  std::atomic<std::uint64_t> generation_{0};
  std::atomic<bool> votes_here_{false};
  /// How many of the team's workers are in their `work`, and `work_stopped` once none may begin.
  std::atomic<std::uint32_t> working_{0};
  static constexpr std::uint32_t work_stopped = 1U << 31;
  /// Worker 0's, from its arrival until the node's last.
  std::optional<Note> offered_note_;
  // Set by the node's last worker to arrive, which alone meets the other nodes.
  std::uintptr_t current_ = 0;
  std::size_t team_nodes_ = 0;
  bool vote_ = false;
  std::optional<Note> note_;
  /// Null once the nodes have met: a protocol that meets again needs the workers to stay still.
  const Agenda* agenda_ = nullptr;
  std::array<Round, std::bit_width(max_nodes)> rounds_;

  Mutex mutex_;
  WaitQueues arrivals_;
};

}  // namespace edgedsm

// Barriers.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <vector>

#include "sync/barrier_manager.hpp"

namespace edgedsm {

/// Each node gathers its workers, and the nodes then meet in rounds of dissemination, in each of
/// which a node tells three others. That takes a roster, which says how many workers each node must
/// wait for. A team has one from its start. Other threads go to a manager, which gives them one if
/// it can.
class Barriers final : private Rendezvous {
 public:
  Barriers(Messenger& messenger, Teams& teams);

  using Note = std::array<std::byte, 160>;
  /// What a team's barrier can do besides.
  struct Agenda {
    /// Becomes true for all if it is for any.
    bool vote = false;
    /// If all give one, worker 0's is copied to the others'. Its first two words say what comes
    /// next.
    Note* note = nullptr;
    /// While it waits, the worker calls `work` whenever `has_work`. The barrier does not publish
    /// what that writes, and `work` must return soon once every worker has arrived.
    const multiedge::Predicate* has_work = nullptr;
    const multiedge::Predicate* work = nullptr;
    /// Only worker 0 has run the program since the team's last barrier, so it need wait for nobody.
    /// There is no vote.
    bool is_fork = false;
  };

  /// If `workers` is the size of the caller's team, they must be that team.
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
  struct EndOfRoster;
  enum class Passage : std::uint8_t { called_off, passed, chosen };
  static constexpr std::uint64_t never = ~std::uint64_t{0};
  /// A round costs a frame's way to its partner, and each further partner only the sending.
  static constexpr std::size_t partners = 3;
  /// What has come in from one partner. It can be a meeting ahead, and a fork between the two.
  struct Channel {
    static constexpr std::size_t slots = 3;

    std::atomic<std::uint64_t> arrived{0};
    std::array<Ballot, slots> ballots{};
    std::array<std::optional<Note>, slots> notes{};
    std::uint64_t consumed = 0;
  };

  bool wait_for_any(std::uintptr_t barrier, int workers);
  Passage gather(std::uintptr_t barrier, const Roster& roster, Agenda& agenda);
  bool begin_meeting(std::uint64_t generation);
  void finish_meeting();
  /// Needs the mutex. False if a later era has begun.
  bool enter(std::uint64_t era);
  void end_roster(std::uint64_t era);
  void call_off(const EndOfRoster& message);
  bool is_called_off(std::uint64_t generation) const { return generation >= called_off_from_; }
  void work_until(std::uintptr_t barrier, const Agenda* agenda, multiedge::Predicate done);
  void hear(const RoundMessage& message, const Note* note);
  void work_in_team_until(std::uintptr_t barrier, const Agenda& agenda, multiedge::Predicate done);
  void stop_work();
  bool wait_at_manager(std::uintptr_t barrier, int workers, const Agenda* agenda = nullptr);

  std::uint32_t meet(std::uint32_t votes) override;
  bool is_fork() const override { return is_fork_; }
  void pass_on_fork() override;
  /// In these two, `distance` is how many nodes further on the receiver is than the sender.
  void tell(std::size_t distance, std::uint32_t votes, bool with_note);
  /// Returns the partner's votes, and zero if the meeting has been called off.
  std::uint32_t listen(std::size_t distance, const Agenda* agenda);
  std::uint64_t name() const override;
  bool whole_job() const override {
    return team_nodes_ == messenger_.nodes() && !is_called_off(generation_);
  }
  bool other_threads() const override { return teams_.other_threads(); }

  Messenger& messenger_;
  const Teams& teams_;
  BarrierManager manager_;
  Counter& barriers_;
  Counter& rounds_sent_;
  Counter& meetings_ = messenger_.probe().counter("barrier_meetings");

  /// The last answer of the manager that had a roster.
  std::atomic<BarrierManager::Answer> learned_{};
  /// The last era that a thread of this node has ended on all nodes.
  std::atomic<std::uint64_t> ended_era_{0};

  /// The newest roster that this node has heard of. The next four start again with each.
  std::atomic<std::uint64_t> era_{0};
  std::atomic<int> arrived_here_{0};
  /// How many of its barriers this node has passed, and for how many it has gone to meet the
  /// others.
  std::atomic<std::uint64_t> generation_{0};
  std::uint64_t meetings_begun_ = 0;
  /// The first generation that no node will pass.
  std::atomic<std::uint64_t> called_off_from_{never};
  std::atomic<bool> votes_here_{false};
  /// The sum of the places in the program from which the workers have arrived.
  std::atomic<std::uint64_t> places_here_{0};
  /// How many of the team's workers are in their `work`, and `work_stopped` once none may begin.
  std::atomic<std::uint32_t> working_{0};
  static constexpr std::uint32_t work_stopped = 1U << 31;
  /// Worker 0's, from its arrival until the node's last.
  std::optional<Note> offered_note_;
  // Set by the node's last worker to arrive, which alone meets the other nodes.
  std::uintptr_t current_ = 0;
  std::uint64_t places_ = 0;
  std::size_t team_nodes_ = 0;
  bool is_fork_ = false;
  bool vote_ = false;
  std::optional<Note> note_;
  /// Null once the nodes have met: a protocol that meets again needs the workers to stay still.
  const Agenda* agenda_ = nullptr;
  /// By the distance.
  std::vector<Channel> channels_{messenger_.nodes()};

  Mutex mutex_;
  /// Those who end the roster, and wait for this node to pass its last barrier.
  WaitQueues enders_;
};

}  // namespace edgedsm

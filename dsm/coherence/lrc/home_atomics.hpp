// Atomics that run at their word's home, in one round trip.
//
// The home stores the result as if a worker of its own had, and closes an interval over the page.
// So the operation gets a notice like any write, and the stamp of the answer makes it visible to
// plain reads.
//
// A release that an atomic or a fence asks for is only owed. It is made when this node next sends a
// request or an answer, since no other node can see an atomic's result before that.
#pragma once

#include "coherence/lrc/fetches.hpp"

namespace edgedsm::lrc {

class HomeAtomics final : public AtomicProtocol {
 public:
  HomeAtomics(Tables& tables, HomeCopies& copies, Intervals& intervals, Fetches& fetches,
              Protocol& protocol);

  std::uint64_t perform(ProgramView::Place place, const AtomicOperation& operation,
                        Ordering order) override;
  void fence(Ordering order) override;

 private:
  struct Request;

  /// Empty if the home lacked diffs that happened before the operation, or had lent the page.
  std::optional<std::uint64_t> ask(NodeId home, ProgramView::Place place,
                                   const AtomicOperation& operation);
  void serve(NodeId from, const Request& request, ConstBytes body);
  /// Closes an interval over this page, or over all if a release is owed.
  void publish(Page page);
  /// Acquires, if a peer's atomic has been served here since the last time.
  void catch_up();
  /// Empty if the page is lent.
  std::optional<std::uint64_t> run_here(ProgramView::Place place, const AtomicOperation& operation,
                                        bool for_peer);
  void owe_release();

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  HomeCopies& copies_;
  Intervals& intervals_;
  Fetches& fetches_;
  Protocol& protocol_;
  Counter& remote_atomics_ = tables_.counter("remote_atomics");

  /// The number of the release that is owed, unless it has been made.
  std::atomic<std::uint64_t> owed_release_{0};
  /// How many of peers' atomics have run here, and how many of them an acquire has followed.
  std::atomic<std::uint64_t> served_{0};
  std::atomic<std::uint64_t> acquired_{0};
};

}  // namespace edgedsm::lrc

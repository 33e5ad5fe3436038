// Atomics that run at their word's home, in one round trip.
//
// The home stores the result as if a worker of its own had, and releases. So the operation gets a
// notice like any write, and the stamp of the answer makes it visible to plain reads.
#pragma once

#include "coherence/lrc/intervals.hpp"

namespace edgedsm::lrc {

class HomeAtomics final : public AtomicProtocol {
 public:
  HomeAtomics(const ProtocolParts& parts, PageStates& pages, Versions& versions, HomeCopies& copies,
              Intervals& intervals, Protocol& protocol);

  std::uint64_t perform(ProgramView::Place place, const AtomicOperation& operation) override;

 private:
  struct Request;

  /// Empty if the home lacked diffs that happened before the operation.
  std::optional<std::uint64_t> ask(NodeId home, ProgramView::Place place,
                                   const AtomicOperation& operation);
  void serve(NodeId from, const Request& request, ConstBytes body);
  /// With the mutex.
  std::uint64_t run_here(ProgramView::Place place, const AtomicOperation& operation);

  Messenger& messenger_;
  NodeMemory& memory_;
  Homes& homes_;
  PageStates& pages_;
  Versions& versions_;
  HomeCopies& copies_;
  Intervals& intervals_;
  Protocol& protocol_;
  Counter& remote_atomics_;
};

}  // namespace edgedsm::lrc

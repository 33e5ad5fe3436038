// Atomics that run at their word's home in one round trip, or on a node that the home has
// delegated their page to.
//
// The home stores a peer's result as if a worker of its own had, and closes an interval over the
// page. So the operation gets a notice like any write, and the stamp of the answer makes it visible
// to plain reads.
//
// A delegation is handed over as a lock is. The node that had the page's atomics publishes the page
// and sends a stamp, and the one that gets them acquires.
#pragma once

#include "coherence/lrc/fetches.hpp"
#include "coherence/lrc/retry_line.hpp"
#include "coherence/lrc/spinners.hpp"

namespace edgedsm::lrc {

class HomeAtomics final : public AtomicProtocol {
 public:
  HomeAtomics(Tables& tables, HomeCopies& copies, Intervals& intervals, Fetches& fetches,
              Protocol& protocol);

  std::uint64_t perform(ProgramView& view, std::uintptr_t address, const AtomicOperation& operation,
                        Ordering order) override;
  void fence(Ordering order) override;
  DirectAtomics& direct() override { return direct_; }

  /// Returns whether one was owed.
  bool pay_owed_release();
  /// At the home: tries once to end the page's delegation, if it has one. Waits.
  void recall(Page page);

 private:
  /// Followed by the versions that the home must hold, and a stamp.
  struct Request {
    static constexpr Kind kind = Kind::atomic_request;
    /// Exactly one of the two is answered: `done` with the earlier value, or else `undone`.
    Caller done;
    Caller undone;
    ProgramView::Place place;
    AtomicOperation operation;
    /// The asker's last delegations have paid.
    std::uint64_t is_eager;
    Patience patience;
  };
  struct Recall;
  struct Returned;
  /// An attempt has run the atomic, or has let the thread in at the page's gate, or neither.
  struct Attempt {
    std::optional<std::uint64_t> old;
    bool is_inside = false;
  };

  void find_home(Page page);
  /// Closes an interval over this page, or over all if a release is owed.
  void publish(Page page);
  /// Needs the page's lock. Whether the page has been spilled since the asker looked, or is being.
  bool has_left(Page page) const;
  Attempt try_at_home(ProgramView::Place place, const AtomicOperation& operation);
  Attempt ask(NodeId home, ProgramView::Place place, const AtomicOperation& operation,
              Ordering order);
  std::uintptr_t word_at(ProgramView::Place place) const {
    return index(place.page) * pages_.page_bytes() + place.offset;
  }
  void take_request(NodeId from, const Request& request, ConstBytes body);
  void serve(const Request& request);
  /// Needs the page's lock. If the page is delegated, this sees to it that `asker` is told to try
  /// again, and returns true.
  bool call_back(Page page, Caller asker);
  bool has_paid(Page page) const;
  void give_back(NodeId home, const Recall& recall);
  void take_back(const Returned& returned);
  /// Needs the page's lock. Empty if the page is lent.
  std::optional<std::uint64_t> run_here(ProgramView::Place place, const AtomicOperation& operation);

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  DirectAtomics& direct_ = tables_.direct;
  Delegations& delegations_ = tables_.delegations;
  HomeCopies& copies_;
  Intervals& intervals_;
  Fetches& fetches_;
  Protocol& protocol_;
  Counter& remote_atomics_ = tables_.counter("remote_atomics");
  Counter& pages_delegated_ = tables_.counter("pages_delegated");
  RetryLine<Request> retries_{messenger_, [this](const Request& request) { serve(request); }};
  ParkedRequests<Request> parked_{messenger_, [this](const Request& request) { serve(request); }};

  /// For each page that has been delegated to this node, its count of stores at that time.
  PageTable<std::atomic<std::uint32_t>> stores_before_{pages_.count()};
  /// The page that was delegated to this node last.
  std::atomic<Page> last_delegated_{};
  std::atomic<bool> has_been_delegate_{false};
};

}  // namespace edgedsm::lrc

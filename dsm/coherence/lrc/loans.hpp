// Loans: a page's master copy moves to the one node that writes it, which then needs no twin and
// makes no diff.
//
// The home stays the home. It closes its own copy, and remembers who has borrowed the page.
// - The borrower makes one write notice for the loan, which invalidates all older copies.
// - Any fetch of the page, the home's own included, first takes it back. So there are no newer
//   copies, and the borrower's later writes need no notice.
// - Another node that still has a copy may write it. The home keeps that diff aside, and lays it
//   over the page when the page comes back.
// - A borrower gives the page back as soon as it gets a notice for it. So none of its writes can
//   have happened after a diff that is laid over them.
#pragma once

#include "coherence/lrc/fetch_messages.hpp"
#include "coherence/lrc/tables.hpp"

namespace edgedsm::lrc {

class Loans {
 public:
  explicit Loans(Tables& tables);

  // The home's side.
  /// Lends the page if that is safe, and returns whether it has. It needs the page's lock and the
  /// tables' mutex, and the caller must then `settle` the page.
  bool lend(Page page, NodeId borrower);
  /// Asks the borrower for the pages. `on_returned` is called when it has answered.
  void recall(NodeId borrower, const WantedList& wanted);
  /// By then the pages may have been lent again. It is called with no lock.
  std::function<void(const Batch&)> on_returned;
  // These need the lent page's lock.
  void keep_aside(Page page, ConstBytes diff);
  /// Lays those of the bytes kept aside that lie from `offset` on over `bytes`. Returns whether
  /// there were any.
  bool lay_over(Page page, std::size_t offset, Bytes bytes) const;
  /// Ends the loan. It needs the tables' mutex too.
  void take_back(Page page);

  // The borrower's side. These need the pages' locks.
  /// Needs the tables' mutex too. The caller must then `settle` the page, and `give_back` it.
  void end(Page page, LoanEnd cause);
  void give_back(const PageList& pages, Flags of_bytes = Flags::none);
  /// Ends the loan of pages that this node has never opened, so the home's bytes are still good.
  void decline(const PageList& pages);

 private:
  struct Recall;
  struct Returned;

  void answer(const Batch& batch);
  void send_home(PageRun run, Flags of_bytes);
  /// Tells their home about pages whose bytes have been sent, if they had to be.
  void tell_home(Returned returned, const WantedList& wanted);
  void receive(NodeId borrower, Returned returned, const Batch& batch);
  std::span<std::uint64_t> mask_of(Page page) const;

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  Counter& pages_lent_ = tables_.counter("pages_lent");
  Counter& pages_returned_ = tables_.counter("pages_returned");
  /// A bit for each byte that is kept aside. The bytes themselves take the place of the twin.
  LazyArray<std::uint64_t> masks_;
};

}  // namespace edgedsm::lrc

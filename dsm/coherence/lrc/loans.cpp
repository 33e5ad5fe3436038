#include "coherence/lrc/loans.hpp"

#include "coherence/diffs/encoding.hpp"

namespace edgedsm::lrc {

/// It carries the fetch that it is made for, and the answer brings that back. So the home keeps no
/// queue, and a recall that has overtaken the loan is simply made again.
struct Loans::Recall {
  static constexpr Kind kind = Kind::recall;
  Wanted wanted;
};

/// Its fence keeps it behind the remote write of the pages.
struct Loans::Returned {
  static constexpr Kind kind = Kind::returned;
  Wanted wanted;
  /// False if the node was asked for pages that it does not hold.
  bool ends_loan;
  /// False if the borrower gives the pages back unasked, so that no fetch waits for them.
  bool was_recalled;
  std::uint16_t unused = 0;
};

Loans::Loans(Tables& tables)
    : tables_(tables),
      masks_(tables.tuning.loans ? pages_.count() * pages_.page_bytes() / line_bytes : 1) {
  messenger_.on<Recall>([this](NodeId, const Recall& recall, ConstBytes) {
    messenger_.chores().post(recall.wanted.run.count, [this, recall] { answer(recall.wanted); });
  });
  messenger_.on<Returned>([this](NodeId borrower, const Returned& returned, ConstBytes) {
    // A renewal waits for every fetch, but it would not know of a chore that belongs to none.
    if (!returned.was_recalled) return receive(borrower, returned);
    messenger_.chores().post(returned.wanted.run.count,
                             [this, borrower, returned] { receive(borrower, returned); });
  });
}

// An open page has writes of the home's whose notice would only end the loan again.
bool Loans::lend(Page page, NodeId borrower) {
  const State state = pages_.state(page);
  if (state == State::home_dirty || pages_.is_sealed(page)) return false;
  pages_.move(page, State::lent);
  pages_[page].borrower = static_cast<std::uint8_t>(borrower);
  pages_lent_.add();
  tables_.policy->on_lent(page);
  return true;
}

void Loans::recall(NodeId borrower, const Wanted& wanted) {
  messenger_.send(borrower, Recall{wanted}, {}, Flags::backward_fence | Flags::more);
}

std::span<std::uint64_t> Loans::mask_of(Page page) const {
  const std::size_t lines = pages_.page_bytes() / line_bytes;
  return {&masks_[index(page) * lines], lines};
}

// The page itself is no place for the diff: the borrower's remote write would wipe it out.
void Loans::keep_aside(Page page, ConstBytes diff) {
  tables_.note(page, "a diff is kept aside");
  if (pages_.twin(page) == nullptr) {
    std::ranges::fill(mask_of(page), 0);
    const TablesLock lock(tables_.mutex);
    pages_[page].twin = tables_.diffs.take_buffer();
  }
  while (!diff.empty()) {
    const diff::Line line = diff::take_line(diff);
    diff::apply(line, pages_.twin(page), true);
    mask_of(page)[line.offset / line_bytes] |= line.mask;
  }
}

bool Loans::lay_over(Page page, std::size_t offset, Bytes bytes) const {
  const std::byte* const aside = pages_.twin(page);
  if (aside == nullptr) return false;
  const std::span mask = mask_of(page);
  bool any = false;
  for (std::size_t at = offset; at < offset + bytes.size(); ++at) {
    if ((mask[at / line_bytes] >> at % line_bytes & 1) == 0) continue;
    bytes[at - offset] = aside[at];
    any = true;
  }
  return any;
}

// Nodes that have not heard from the borrower still have copies, so the home's writes need notices.
void Loans::take_back(Page page) { pages_.move(page, State::home_shared); }

void Loans::receive(NodeId borrower, const Returned& returned) {
  if (returned.ends_loan) {
    const PageLock locked(pages_, returned.wanted.run);
    PageList back;
    for (const Page page : returned.wanted.run) {
      // The home has ended the loan by itself if the page was freed.
      invariant(pages_.is_sealed(page) ||
                    (pages_.is_lent(page) && pages_[page].borrower == index(borrower)),
                "a page comes back once, from the node that borrowed it");
      if (!pages_.is_lent(page)) continue;
      lay_over(page, 0, tables_.memory.data({page, 1}));
      back.add(page);
    }
    const TablesLock lock(tables_.mutex);
    for (const Page page : back) take_back(page);
  }
  if (returned.was_recalled) on_returned(returned.wanted);
}

void Loans::end(Page page, LoanEnd cause) {
  pages_.move(page, cause == LoanEnd::read ? State::clean : State::invalid);
  tables_.policy->on_loan_ended(page, cause);
}

void Loans::answer(const Wanted& wanted) {
  const PageLock locked(pages_, wanted.run);
  PageList held;
  PageList not_held;
  TablesLock lock(tables_.mutex);
  for (const Page page : wanted.run) {
    (pages_.state(page) == State::borrowed ? held : not_held).add(page);
  }
  for (const Page page : held) end(page, wanted.borrows ? LoanEnd::taken : LoanEnd::read);
  lock.unlock();
  pages_.settle(locked.pages());
  // A copy that stays valid here may be written again before its frames have left.
  const Flags of_bytes = wanted.borrows ? Flags::none : Flags::copy;
  held.for_each_run([&](PageRun run) { send_home({wanted.of(run), true, true}, of_bytes); });
  not_held.for_each_run([&](PageRun run) {
    messenger_.send(*pages_.home(run.first), Returned{wanted.of(run), false, true}, {},
                    Flags::backward_fence | Flags::more);
  });
}

void Loans::give_back(const PageList& pages, Flags of_bytes) {
  // Neighbouring pages may have different homes.
  pages.for_each_run([&](PageRun run) {
    for (Page first = run.first, end = first; first != run.end(); first = end) {
      while (end != run.end() && pages_.home(end) == pages_.home(first)) ++end;
      send_home({{run_between(first, end)}, true, false}, of_bytes);
    }
  });
}

void Loans::decline(PageRun run) {
  messenger_.send(*pages_.home(run.first), Returned{{run}, true, false}, {}, Flags::more);
}

void Loans::send_home(const Returned& returned, Flags of_bytes) {
  const PageRun run = returned.wanted.run;
  for (const Page page : run)
    invariant(pages_.access(page) != Access::write, "a page is protected before it goes back");
  const NodeId home = *pages_.home(run.first);
  pages_returned_.add(run.count);
  const Handle write =
      messenger_.fabric().write(home, tables_.memory.remote(run.first), tables_.memory.data(run),
                                of_bytes | Flags::more | traffic::page);
  if (of_bytes == Flags::none) {
    for (const Page page : run) pages_[page].sent_in_place = write;
  }
  messenger_.send(home, returned, {}, Flags::backward_fence | Flags::more);
}

}  // namespace edgedsm::lrc

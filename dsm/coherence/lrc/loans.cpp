#include "coherence/lrc/loans.hpp"

#include "coherence/diffs/encoding.hpp"

namespace edgedsm::lrc {

/// What is `Wanted` follows it, and the answer brings that back. So the home keeps no queue, and a
/// recall that has overtaken the loan is simply made again.
struct Loans::Recall {
  static constexpr Kind kind = Kind::recall;
};

/// What is `Wanted` follows it. Its fence keeps it behind the remote writes of the pages.
struct Loans::Returned {
  static constexpr Kind kind = Kind::returned;
  /// False if the node was asked for pages that it does not hold.
  bool ends_loan;
  /// False if the borrower gives the pages back unasked, so that no fetch waits for them.
  bool was_recalled;
};

Loans::Loans(Tables& tables)
    : tables_(tables),
      masks_(tables.tuning.loans ? pages_.count() * pages_.page_bytes() / line_bytes : 1) {
  messenger_.on<Recall>([this](NodeId, Recall, ConstBytes runs) {
    for_each_batch(runs, tables_.tuning, [this](const Batch& batch) {
      messenger_.chores().post(batch.page_count(), [this, batch] { answer(batch); });
    });
  });
  messenger_.on<Returned>([this](NodeId borrower, Returned returned, ConstBytes runs) {
    for_each_batch(runs, tables_.tuning, [&](const Batch& batch) {
      const auto work = [this, borrower, returned, batch] { receive(borrower, returned, batch); };
      // A renewal waits for every fetch, but it would not know of a chore that belongs to none.
      returned.was_recalled ? messenger_.chores().post(batch.page_count(), work) : work();
    });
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

void Loans::recall(NodeId borrower, const WantedList& wanted) {
  messenger_.send(borrower, Recall{}, wanted.bytes(), Flags::backward_fence | Flags::more);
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

void Loans::receive(NodeId borrower, Returned returned, const Batch& batch) {
  if (returned.ends_loan) {
    const PageLock locked(pages_, batch.pages());
    PageList back;
    for (const Page page : locked.pages()) {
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
  if (returned.was_recalled) on_returned(batch);
}

void Loans::end(Page page, LoanEnd cause) {
  pages_.move(page, cause == LoanEnd::read ? State::clean : State::invalid);
  tables_.policy->on_loan_ended(page, cause);
}

void Loans::answer(const Batch& batch) {
  const PageLock locked(pages_, batch.pages());
  WantedList held;
  WantedList not_held;
  TablesLock lock(tables_.mutex);
  for (const Wanted& wanted : batch.runs()) {
    for (const Page page : wanted.run) {
      const bool is_held = pages_.state(page) == State::borrowed;
      (is_held ? held : not_held).add(wanted.of({page, 1}));
      if (is_held) end(page, wanted.borrows ? LoanEnd::taken : LoanEnd::read);
    }
  }
  lock.unlock();
  pages_.settle(locked.pages());
  // A copy that stays valid here may be written again before its frames have left.
  for (const Wanted& wanted : held.runs())
    send_home(wanted.run, wanted.borrows ? Flags::none : Flags::copy);
  tell_home({true, true}, held);
  tell_home({false, true}, not_held);
}

void Loans::give_back(const PageList& pages, Flags of_bytes) {
  WantedList of_one_home;
  const auto send = [&] {
    for (const Wanted& wanted : of_one_home.runs()) send_home(wanted.run, of_bytes);
    tell_home({true, false}, of_one_home);
    of_one_home.clear();
  };
  for (const Page page : pages) {
    if (!of_one_home.empty() && pages_.home(page) != pages_.home(of_one_home.runs()[0].run.first))
      send();
    of_one_home.add({{page, 1}});
  }
  send();
}

void Loans::decline(const PageList& pages) {
  WantedList declined;
  pages.for_each_run([&](PageRun run) { declined.add({run}); });
  tell_home({true, false}, declined);
}

void Loans::send_home(PageRun run, Flags of_bytes) {
  for (const Page page : run)
    invariant(pages_.access(page) != Access::write, "a page is protected before it goes back");
  pages_returned_.add(run.count);
  const Handle write =
      messenger_.fabric().write(*pages_.home(run.first), tables_.memory.remote(run.first),
                                tables_.memory.data(run), of_bytes | Flags::more | traffic::page);
  if (of_bytes == Flags::none) {
    for (const Page page : run) pages_[page].sent_in_place = write;
  }
}

void Loans::tell_home(Returned returned, const WantedList& wanted) {
  if (wanted.empty()) return;
  const NodeId home = *pages_.home(wanted.runs().front().run.first);
  messenger_.send(home, returned, wanted.bytes(), Flags::backward_fence | Flags::more);
}

}  // namespace edgedsm::lrc

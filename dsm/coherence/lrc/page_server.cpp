#include "coherence/lrc/page_server.hpp"

#include "coherence/lrc/digest.hpp"

namespace edgedsm::lrc {
namespace {

/// Cuts the run wherever `kind_of` changes, and visits each part with its kind.
void for_each_alike(PageRun run, const auto& kind_of, const auto& visit) {
  for (Page first = run.first, end = first; first != run.end(); first = end) {
    const auto kind = kind_of(first);
    for (++end; end != run.end() && kind_of(end) == kind;) ++end;
    visit(run_between(first, end), kind);
  }
}

}  // namespace

PageServer::PageServer(Tables& tables, HomeCopies& copies, Intervals& intervals, Loans& loans)
    : tables_(tables), copies_(copies), intervals_(intervals), loans_(loans) {
  messenger_.on<FetchRequest>(
      [this](NodeId asker, FetchRequest, ConstBytes request) { take_request(asker, request); });
  loans.on_returned = [this](const Batch& batch) { serve(batch); };
  tables.diffs.land = [this](const DiffSender::Landing& landing) { land(landing); };
}

void PageServer::take_request(NodeId asker, ConstBytes request) {
  ConstBytes runs = request;
  const Timestamp required = Timestamp::read(runs, messenger_.nodes());
  if (!tables_.versions.at_home().covers(required) || !has_room_for(asker, runs)) {
    messenger_.send(asker, FetchRefusal{}, request);
    return;
  }
  for_each_batch(runs, tables_.tuning, [&](const Batch& batch) {
    // A home's own request only makes recalls, which must not wait behind the work for its peers.
    if (asker == tables_.self) return serve(batch);
    messenger_.chores().post(batch.page_count(), [this, batch] { serve(batch); });
  });
}

// A peer fetches a page before it writes it, so this also holds back the diffs that would fill the
// node. A spill or a renewal may be waiting for the fetch of a sealed page.
bool PageServer::has_room_for(NodeId asker, ConstBytes runs) {
  Room& room = messenger_.room();
  const bool is_full = room.is_overrun() && asker != tables_.self && tables_.eviction_pauses == 0;
  bool has_sealed = false;
  std::size_t pages = 0;
  while (!runs.empty()) {
    const PageRun run = take<Wanted>(runs).run;
    pages += run.count;
    if (!is_full) continue;
    for (const Page page : run) has_sealed |= pages_.is_sealed(page);
  }
  room.charge(pages);
  return !is_full || has_sealed;
}

void PageServer::serve(const Batch& batch) {
  const NodeId asker = batch.runs().front().asker;
  WantedList in_place;
  {
    const PageLock locked(pages_, batch.pages());
    const Ways ways = choose_ways(batch);
    pages_.settle(locked.pages());
    WantedList recalled;
    std::uint8_t borrower = 0;
    const auto recall = [&] {
      if (!recalled.empty()) loans_.recall(node_id(borrower), recalled);
      recalled.clear();
    };
    for (std::size_t at = 0; const Wanted& wanted : batch.runs()) {
      const auto way_of = [&](Page page) { return ways[at + (page - wanted.run.first)]; };
      for_each_alike(wanted.run, way_of, [&](PageRun run, std::uint8_t way) {
        if (way >= loan) return send_run(wanted.of(run), Way{way}, in_place);
        if (way != borrower) recall();
        borrower = way;
        recalled.add(wanted.of(run));
      });
      at += wanted.run.count;
    }
    recall();
  }
  messenger_.room().charge(batch.page_count());  // they are mapped in the runtime's view now
  // If the fetch is this node's own, the handler runs at once, and takes the pages' locks.
  if (in_place.empty()) return;
  const Flags behind_the_bytes = Flags::backward_fence;
  messenger_.send(asker, FetchedInPlace{}, in_place.bytes(), behind_the_bytes | Flags::more);
}

PageServer::Ways PageServer::choose_ways(const Batch& batch) {
  const bool is_own = batch.runs().front().asker == tables_.self;
  const auto may_lapse = [&](const Wanted& wanted) {
    return tables_.tuning.cheap_pages && !is_own && !wanted.must_last;
  };
  std::array<std::uint32_t, PageList::capacity> digests;
  for (std::size_t at = 0; const Wanted& wanted : batch.runs()) {
    pages_.learn_own(wanted.run);
    if (!is_own) tables_.memory.populate(wanted.run);
    for (const Page page : wanted.run) {
      const bool is_written = may_lapse(wanted) && pages_.access(page) == Access::write;
      digests[at++] = is_written ? digest_of(tables_.memory.data({page, 1})) : 0;
    }
  }
  Ways ways;
  const TablesLock lock(tables_.mutex);
  for (std::size_t at = 0; const Wanted& wanted : batch.runs()) {
    for (const Page page : wanted.run) {
      if (pages_.is_lent(page)) {
        ways[at] = pages_[page].borrower;
      } else if (!is_own && wanted.borrows && loans_.lend(page, wanted.asker)) {
        ways[at] = loan;
      } else if (may_lapse(wanted) &&
                 intervals_.lets_copy_lapse(page, wanted.is_scattered, digests[at])) {
        ways[at] = lapsing;
      } else {
        if (!is_own) copies_.track(page);
        ways[at] = is_own || pages_.state(page) == State::home_shared ? still : open;
      }
      ++at;
    }
  }
  return ways;
}

// The program may be writing the page. `memcmp` would not do, since it loads a byte that differs a
// second time, and then takes the whole page for equal if that byte has become zero.
bool PageServer::is_zero(ConstBytes page) const {
  const auto* const words = reinterpret_cast<const volatile std::uint64_t*>(page.data());
  return tables_.tuning.cheap_pages &&
         std::all_of(words, words + page.size() / 8, [](std::uint64_t word) { return word == 0; });
}

void PageServer::send_run(Wanted wanted, Way way, WantedList& in_place) {
  const bool is_loan = wanted.borrows = way == loan;
  if (wanted.asker == tables_.self) return in_place.add(wanted);
  if (way == open) {
    for (const Page page : wanted.run) {
      copies_.copy_for_peer(page, [&](ConstBytes bytes) {
        send_bytes(wanted.of({page, 1}), is_zero(bytes) ? ConstBytes() : bytes);
      });
    }
    return;
  }
  const NodeMemory& memory = tables_.memory;
  const auto is_zero_page = [&](Page page) {
    invariant(way == lapsing ? pages_.state(page) == State::home_alone
              : is_loan      ? pages_.access(page) == Access::none
                             : copies_.holds_still(page),
              "a page holds still while it is sent, unless its copy will lapse");
    return is_zero(memory.data({page, 1}));
  };
  for_each_alike(wanted.run, is_zero_page, [&](PageRun run, bool zero) {
    if (zero || !wanted.has_memory || run.count < tables_.tuning.least_direct_pages) {
      return for_each_part(run, tables_.tuning.answer_pages, [&](PageRun part) {
        send_bytes(wanted.of(part), zero ? Bytes() : memory.data(part));
      });
    }
    const bool copies = way == lapsing || (!is_loan && !may_send_in_place(run));
    const Handle write = messenger_.fabric().write(
        wanted.asker, memory.remote(run.first), memory.data(run),
        (copies ? Flags::copy : Flags::none) | Flags::more | traffic::page);
    // A lent page stays as it is anyway, until it has come back.
    if (!is_loan && !copies) {
      for (const Page page : run) pages_[page].sent_in_place = write;
    }
    in_place.add(wanted.of(run));
  });
}

// The home's own writes can wait for the transport, but a peer's diff cannot.
bool PageServer::may_send_in_place(PageRun run) const {
  for (const Page page : run) {
    if (pages_[page].had_diff || copies_.is_being_sent(page)) return false;
  }
  return true;
}

void PageServer::send_bytes(const Wanted& wanted, ConstBytes bytes) {
  if (bytes.empty()) zero_pages_.add(wanted.run.count);
  messenger_.send(wanted.asker, FetchAnswer{wanted}, bytes, Flags::more);
}

void PageServer::land(const DiffSender::Landing& landing) {
  const Page page = landing.page;
  messenger_.room().charge(1);  // the runtime's view may not have the page mapped
  const PageLock locked(pages_, page);
  tables_.note(page, "a diff lands");
  pages_.learn_own({page, 1});
  if (landing.pushed) {
    TablesLock lock(tables_.mutex);
    pages_[page].had_pushed_diff = true;
    if (!pages_.is_lent(page)) copies_.track(page);
    lock.unlock();
    pages_.settle(locked.pages());
  }
  early_.land(landing, [&](ConstBytes diff) {
    pages_.is_lent(page) ? loans_.keep_aside(page, diff) : copies_.land(page, diff);
  });
}

}  // namespace edgedsm::lrc

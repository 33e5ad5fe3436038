#include "coherence/homes/directory.hpp"

#include <algorithm>
#include <chrono>

#include "edgedsm/edgedsm.h"

namespace edgedsm {
namespace {

constexpr std::uint32_t most_answer_pages = 1024;
/// A node that asks about a page which has a home is probably reading others' data, and will go on.
/// Its answer is so many times as long.
constexpr std::uint32_t reader_factor = 16;
/// A home that was fixed beforehand is sent at least this many seeds at a time.
constexpr std::uint32_t least_seeded_pages = 64;

struct FindHomes {
  static constexpr Kind kind = Kind::find_homes;
  Caller caller;
  PageRun run;
};

/// Followed by an entry for each page from `first` on.
struct HomesFound {
  static constexpr Kind kind = Kind::homes_found;
  Call* call;
  Page first;
};

struct Place {
  static constexpr Kind kind = Kind::place;
  Caller caller;
  PageRun run;
  int placement;
};

}  // namespace

Directory::Directory(Messenger& messenger, NodeMemory& memory)
    : messenger_(messenger),
      memory_(memory),
      rule_(messenger.tuning().homes),
      answer_pages_(
          std::min<std::size_t>(messenger.tuning().homes_in_an_answer, most_answer_pages)),
      lookups_(messenger.probe().counter("home_lookups")),
      pages_seeded_(messenger.probe().counter("pages_seeded")),
      known_(memory.pages()),
      mutex_(messenger.waiter()),
      homes_(memory.pages()),
      seeds_(memory.pages()),
      edges_(memory.pages()),
      transfers_(messenger.tuning().seed_transfers) {
  messenger.on<FindHomes>([this](NodeId, const FindHomes& request, ConstBytes) {
    answer(request.run, request.caller);
  });
  messenger.on<HomesFound>([this](NodeId, const HomesFound& found, ConstBytes entries) {
    Page page = found.first;
    for (const std::byte entry : entries) {
      if (entry != std::byte{}) remember(page, static_cast<Entry>(entry));
      ++page;
    }
    messenger_.complete(*found.call);
  });
  messenger.on<Place>([this](NodeId, const Place& request, ConstBytes) {
    {
      const std::scoped_lock lock(mutex_);
      assign_placed(request.run, request.placement);
    }
    messenger_.reply(request.caller);
  });
}

void Directory::remember(Page page, Entry entry) {
  Entry unknown = 0;
  if (known_[page].load(std::memory_order_relaxed) != unknown) return;
  // Pairs with `known`: whoever sees that this node is the home also sees the seed.
  known_[page].compare_exchange_strong(unknown, entry, std::memory_order_release,
                                       std::memory_order_relaxed);
}

void Directory::find(PageRun run) {
  messenger_.probe().forget_data_wait();
  run.count =
      std::min<std::size_t>({run.count, answer_pages_ / 2, memory_.pages() - index(run.first)});
  for (std::chrono::microseconds pause{10};; pause = std::min(2 * pause, decltype(pause){2000})) {
    if (messenger_.self() != keeper) lookups_.add();
    messenger_.ask(keeper, FindHomes{.run = run});
    if (known(run.first)) return;
    messenger_.pause(pause);  // the seed is still on its way to the home
  }
}

void Directory::learn(PageRun run, NodeId home) {
  for (const Page page : run) remember(page, entry_of(index(home)));
}

void Directory::move(PageRun run, NodeId home) {
  for (const Page page : run) known_[page].store(entry_of(index(home)), std::memory_order_release);
  if (messenger_.self() != keeper) return;
  const std::scoped_lock lock(mutex_);
  std::fill_n(&homes_[run.first], run.count, entry_of(index(home)));
  std::fill_n(&seeds_[run.first], run.count, Seed::none);
}

void Directory::place(PageRun run, int placement) {
  messenger_.ask(keeper, Place{.run = run, .placement = placement});
}

void Directory::begin_sharing(const std::function<void()>& protect) {
  const std::scoped_lock lock(mutex_);
  if (memory_.is_protected()) return;
  protect();
  for (PageRun run = memory_.next_touched(Page{}); run.count != 0;
       run = memory_.next_touched(run.end())) {
    std::fill_n(&seeds_[run.first], run.count, Seed::here);
  }
}

void Directory::end_statics(Page first_of_heap) {
  if (first_of_heap != Page{}) edges_[first_of_heap + -1].ends_block = true;
}

void Directory::mark_edges(PageRun block, bool marked) {
  if (block.count == 0) return;
  edges_[block.first].begins_block = marked;
  edges_[block.end() + -1].ends_block = marked;
}

void Directory::begin_block(PageRun block, int placement) {
  const std::scoped_lock lock(mutex_);
  mark_edges(block, true);
  if (placement != EDSM_FIRST_TOUCH) assign_placed(block, placement);
}

void Directory::end_block(PageRun block, PageRun freed_part) {
  const std::scoped_lock lock(mutex_);
  mark_edges(block, false);
  mark_edges(run_between(block.first, freed_part.first), true);
  mark_edges(run_between(freed_part.end(), block.end()), true);
}

PageRun Directory::within_block(PageRun run, Page touched) const {
  const auto has_edge_before = [&](Page page) {
    return edges_[page + -1].ends_block || edges_[page].begins_block;
  };
  Page first = touched;
  while (first != run.first && !has_edge_before(first)) first = first + -1;
  Page end = touched + 1;
  while (end < run.end() && !has_edge_before(end)) ++end;
  return run_between(first, end);
}

// Entries are written only where they are set, so that a sparse block commits no table.
Traffic Directory::seal(PageRun run) {
  if (messenger_.self() != keeper) return Traffic::none;
  const std::scoped_lock lock(mutex_);
  auto traffic = Traffic::none;
  for (const Page page : run) {
    if (seeds_[page] != Seed::none) seeds_[page] = Seed::none;
    if (homes_[page] == 0) continue;
    homes_[page] = 0;
    traffic = Traffic::sent;  // seeds, and answers that name the home
  }
  return traffic;
}

void Directory::forget(PageRun run) {
  for (const Page page : run) {
    if (known(page)) known_[page].store(0, std::memory_order_relaxed);
  }
}

void Directory::answer(PageRun run, Caller caller) {
  const auto clip = [&](Page first, std::uint32_t count) {
    return PageRun{first, static_cast<std::uint32_t>(
                              std::min<std::size_t>(count, memory_.pages() - index(first)))};
  };
  std::array<Entry, reader_factor * most_answer_pages> entries;
  // Held until the answer is sent, so that a renewal's marker cannot overtake it.
  const std::scoped_lock lock(mutex_);
  settle_transfers();
  const bool first_touch = rule_ == Tuning::HomeRule::first_touch;
  const bool claimed = homes_[run.first] == 0 && first_touch;
  const std::uint32_t reach = answer_pages_ * (first_touch && !claimed ? reader_factor : 1);
  const PageRun around =
      clip(page_at(index(run.first) - std::min<std::size_t>(index(run.first), reach / 4)), reach);
  assign(within_block(first_touch ? run : around, run.first), caller.node);
  send_seeds(claimed ? run : clip(run.first, std::max(run.count, least_seeded_pages)));
  std::size_t count = 0;
  for (const Page page : around) {
    const bool fenced =
        seeds_[page] == Seed::on_its_way && homes_[page] == entry_of(index(caller.node));
    const bool is_ready =
        seeds_[page] == Seed::none || homes_[page] == entry_of(index(keeper)) || fenced;
    entries[page - around.first] = is_ready ? homes_[page] : 0;
    if (entries[page - around.first] != 0) count = page - around.first + 1;
  }
  // The fence puts the answer behind the seeds that are on their way to the caller.
  messenger_.send(caller.node, HomesFound{caller.call, around.first},
                  std::as_bytes(std::span(entries).first(count)), Flags::backward_fence);
}

void Directory::assign(PageRun run, NodeId toucher) {
  const bool first_touch = rule_ == Tuning::HomeRule::first_touch;
  for (const Page page : run) {
    if (homes_[page] != 0 && first_touch) return;
    if (homes_[page] != 0) continue;
    homes_[page] = entry_of(first_touch                         ? index(toucher)
                            : rule_ == Tuning::HomeRule::cyclic ? index(page) % messenger_.nodes()
                                                                : index(keeper));
  }
}

void Directory::assign_placed(PageRun run, int placement) {
  const std::size_t nodes = messenger_.nodes();
  for (const Page page : run) {
    if (homes_[page] != 0) continue;
    const auto position = static_cast<std::size_t>(page - run.first);
    homes_[page] = entry_of(placement == EDSM_BLOCK    ? position * nodes / run.count
                            : placement == EDSM_CYCLIC ? position % nodes
                                                       : static_cast<std::size_t>(placement));
  }
}

void Directory::send_seeds(PageRun run) {
  for (Page first = run.begin(); first != run.end() && transfer_count_ < transfers_.size();) {
    const Entry home = homes_[first];
    PageRun part{first, 0};
    while (part.end() != run.end() && homes_[part.end()] == home &&
           seeds_[part.end()] == Seed::here) {
      ++part.count;
    }
    first = first + std::max<std::uint32_t>(part.count, 1);
    if (part.count == 0 || home == 0 || home == entry_of(index(keeper))) continue;
    std::fill_n(&seeds_[part.first], part.count, Seed::on_its_way);
    // Copied, so that node 0 can give up its memory now, before anybody can fetch into it.
    transfers_[transfer_count_++] = {
        part, messenger_.fabric().write(node_id(home - 1), memory_.remote(part.first),
                                        memory_.data(part), Flags::copy | traffic::page)};
    memory_.discard(part);
    pages_seeded_.add(part.count);
  }
}

void Directory::settle_transfers() {
  for (std::size_t at = 0; at < transfer_count_;) {
    const Transfer& transfer = transfers_[at];
    if (messenger_.fabric().test(transfer.write) != multiedge::Status::ok) {
      ++at;
      continue;
    }
    std::fill_n(&seeds_[transfer.run.first], transfer.run.count, Seed::none);
    transfers_[at] = transfers_[--transfer_count_];
  }
}

}  // namespace edgedsm

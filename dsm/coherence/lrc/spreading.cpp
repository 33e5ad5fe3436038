#include "coherence/lrc/spreading.hpp"

namespace edgedsm::lrc {
namespace {

/// Followed by pages, of which the receiver is to become the home.
struct OfferedHomes {
  static constexpr Kind kind = Kind::offered_homes;
  Caller caller;
};

}  // namespace

Spreading::Spreading(Tables& tables, Migration& migration, Fetches& fetches)
    : tables_(tables), migration_(migration), fetches_(fetches) {
  messenger_.on<OfferedHomes>([this](NodeId, const OfferedHomes& offer, ConstBytes pages) {
    {
      const TablesLock lock(tables_.mutex);
      while (!pages.empty()) offered_[offered_count_++] = take<Page>(pages);
    }
    messenger_.reply(offer.caller);
  });
}

void Spreading::spread(Rendezvous& nodes) {
  offer();
  nodes.meet(0);
  accept();
  migration_.move_claimed(nodes);
}

void Spreading::offer() {
  const std::span gifts = migration_.take_gifts();
  const auto target_of = [&](Page page) { return migration_.spread_home_of(page); };
  std::ranges::sort(gifts, {}, [&](Page page) { return std::pair(target_of(page), page); });
  for (auto first = gifts.begin(), end = first; first != gifts.end(); first = end) {
    while (end != gifts.end() && std::cmp_less(end - first, PageList::capacity) &&
           target_of(*end) == target_of(*first))
      ++end;
    PageList offered;
    for (const Page page : std::span(first, end)) {
      if (!at_home(pages_.state(page)) || pages_.is_sealed(page)) continue;
      offered.add(page);
    }
    if (!offered.empty())
      messenger_.ask(target_of(*first), OfferedHomes{},
                     std::as_bytes(std::span<const Page>(offered)));
  }
}

void Spreading::accept() {
  // Every offer has been answered, so no more come.
  std::span offered(offered_.data(), std::exchange(offered_count_, 0));
  messenger_.room().charge(offered.size());
  if (messenger_.room().is_short()) offered = {};
  std::ranges::sort(offered);
  Plan plan;
  for (const Page page : offered) {
    plan.add(page, Intent::read);
    if (!plan.full() && page != offered.back()) continue;
    fetches_.bring_all(plan);
    plan.clear();
  }
  fetches_.await_all();
  migration_.claim_only(offered);
}

}  // namespace edgedsm::lrc

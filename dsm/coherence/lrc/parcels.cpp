#include "coherence/lrc/parcels.hpp"

namespace edgedsm::lrc {
namespace {

struct Subscribe {
  static constexpr Kind kind = Kind::subscribe;
  Page page;
  std::uint32_t credit;
};

/// Followed by the versions, and the page.
struct Parcel {
  static constexpr Kind kind = Kind::parcel;
  Page page;
  std::uint32_t generation;
};

}  // namespace

Parcels::Parcels(const ProtocolParts& parts, PageStates& pages, NoticeLog& log, Versions& versions,
                 Migration& migration, Subscriptions& subscriptions, Intervals& intervals,
                 Policy& policy)
    : messenger_(parts.messenger),
      memory_(parts.memory),
      pages_(pages),
      log_(log),
      versions_(versions),
      migration_(migration),
      subscriptions_(subscriptions),
      intervals_(intervals),
      policy_(policy),
      pages_carried_(messenger_.probe().counter("pages_carried")),
      carried_pages_used_(messenger_.probe().counter("carried_pages_used")),
      scratch_(Timestamp::most_bytes + diff::most_bytes(pages.page_bytes())),
      mask_(pages.page_bytes() / line_bytes),
      inbox_(messenger_.tuning().carry_pages,
             Slot{.held = Timestamp(messenger_.nodes()),
                  .bytes = std::vector<std::byte>(pages.page_bytes())}) {
  messenger_.on<Subscribe>([this](NodeId peer, const Subscribe& request, ConstBytes) {
    const PageLock lock(pages_);
    subscriptions_.add(peer, request.page, static_cast<std::uint16_t>(request.credit));
  });
  messenger_.on<Parcel>([this](NodeId home, const Parcel& parcel, ConstBytes body) {
    const PageLock lock(pages_);
    keep(home, parcel.page, parcel.generation, body);
  });
}

void Parcels::subscribe(Page page) {
  const std::uint16_t credit = inbox_.empty() ? 0 : policy_.parcels_wanted(page);
  if (credit != 0) messenger_.send(*pages_.home(page), Subscribe{page, credit}, {}, Flags::more);
}

void Parcels::send(NodeId peer) {
  for (Subscriptions::Entry& entry : subscriptions_.of(peer)) {
    if (!std::exchange(entry.stale, false) || !at_home(pages_.state(entry.page))) continue;
    if (pages_.is_sealed(entry.page)) continue;
    --entry.credit;
    // The versions come first, so the page is at least as new as they say.
    Timestamp held = versions_.at_home();
    held[messenger_.self()] = log_.head(messenger_.self());
    Bytes room = scratch_;
    held.write(room);
    put(room, intervals_.copy_for_parcel(entry.page));
    messenger_.probe().note(entry.page, "carried");
    messenger_.send(peer, Parcel{entry.page, migration_.generation()},
                    {scratch_.data(), room.data()}, Flags::more);
    pages_carried_.add();
  }
}

void Parcels::keep(NodeId home, Page page, std::uint32_t generation, ConstBytes body) {
  const std::span waiting = std::span(inbox_).first(waiting_);
  const auto at =
      static_cast<std::size_t>(std::ranges::find(waiting, page, &Slot::page) - waiting.begin());
  if (at == inbox_.size()) return;
  waiting_ = std::max(waiting_, at + 1);
  Slot& slot = inbox_[at];
  slot.page = page;
  slot.home = home;
  slot.generation = generation;
  slot.held = Timestamp::read(body, messenger_.nodes());
  invariant(body.size() == slot.bytes.size(), "a parcel holds one page");
  std::ranges::copy(body, slot.bytes.begin());
}

void Parcels::unpack(const Timestamp& applied) {
  if (waiting_ == 0) return;
  Plan restored;
  for (const Slot& parcel : std::span(inbox_).first(std::exchange(waiting_, 0))) {
    const State state = pages_.state(parcel.page);
    if (parcel.home != pages_.home(parcel.page))
      messenger_.probe().note(parcel.page, "parcel from an old home");
    if ((state != State::invalid && state != State::condemned) || !counts(parcel, applied))
      continue;
    restore(parcel);
    restored.add(parcel.page, policy_.intent_for(parcel.page));
  }
  restored.tidy(page_at(pages_.count()));
  intervals_.follow(restored);
  carried_pages_used_.add(restored.steps().size());
}

void Parcels::forget(PageRun run) {
  for (std::size_t at = waiting_; at-- != 0;) {
    if (contains(run, inbox_[at].page)) std::swap(inbox_[at], inbox_[--waiting_]);
  }
}

bool Parcels::counts(const Slot& parcel, const Timestamp& applied) const {
  if (pages_.is_sealed(parcel.page)) return false;
  // Versions say nothing of what was written while the page had another home.
  if (parcel.generation != migration_.generation()) return false;
  Timestamp needed = versions_.required(parcel.home);
  needed[parcel.home] = applied[parcel.home];
  needed[messenger_.self()] = versions_.published()[parcel.home];
  return parcel.held.covers(needed);
}

// The page may still be open to the program. Only the bytes that others have changed are stored,
// and a program without races has no thread here that is using those.
void Parcels::restore(const Slot& parcel) {
  messenger_.probe().note(parcel.page, "restored from a parcel");
  policy_.on_fetch(parcel.page);
  std::byte* const twin = pages_.twin(parcel.page);
  const std::byte* const before = twin != nullptr ? twin : memory_.data({parcel.page, 1}).data();
  std::ranges::fill(mask_, 0);
  for (std::size_t line = 0; line < mask_.size(); ++line) {
    const std::size_t start = line * line_bytes;
    if (std::memcmp(&parcel.bytes[start], before + start, line_bytes) == 0) continue;
    for (std::size_t at = 0; at < line_bytes; ++at) {
      if (parcel.bytes[start + at] != before[start + at]) mask_[line] |= std::uint64_t{1} << at;
    }
  }
  const ConstBytes news = diff::encode(parcel.bytes.data(), mask_, scratch_);
  if (twin != nullptr) diff::apply(news, twin, true);
  memory_.apply_diff(parcel.page, news);
  pages_.move(parcel.page, twin != nullptr ? State::dirty : State::clean);
}

}  // namespace edgedsm::lrc

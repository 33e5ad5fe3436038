#include "coherence/lrc/parcels.hpp"

#include "coherence/diffs/encoding.hpp"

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

Parcels::Parcels(Tables& tables, HomeCopies& copies, Migration& migration, Intervals& intervals)
    : tables_(tables),
      copies_(copies),
      migration_(migration),
      intervals_(intervals),
      scratch_(Timestamp::most_bytes + diff::most_bytes(pages_.page_bytes())),
      mask_(pages_.page_bytes() / line_bytes),
      inbox_(tables.tuning.carry_pages, Slot{.held = Timestamp(messenger_.nodes()),
                                             .bytes = std::vector<std::byte>(pages_.page_bytes())}),
      taken_(inbox_) {
  messenger_.on<Subscribe>([this](NodeId peer, const Subscribe& request, ConstBytes) {
    const TablesLock lock(tables_.mutex);
    tables_.subscriptions.add(peer, request.page, static_cast<std::uint16_t>(request.credit));
  });
  messenger_.on<Parcel>([this](NodeId home, const Parcel& parcel, ConstBytes body) {
    keep(home, parcel.page, parcel.generation, body);
  });
}

void Parcels::subscribe(Page page) {
  const std::uint16_t credit =
      tables_.tuning.carry_pages == 0 ? 0 : tables_.policy->parcels_wanted(page);
  if (credit != 0) messenger_.send(*pages_.home(page), Subscribe{page, credit}, {}, Flags::more);
}

void Parcels::send(NodeId peer) {
  TablesLock lock(tables_.mutex);
  for (Subscriptions::Entry& entry : tables_.subscriptions.of(peer)) {
    if (!std::exchange(entry.stale, false) || entry.credit == 0) continue;
    --entry.credit;
    const Page page = entry.page;
    lock.unlock();
    send(peer, page);
    lock.lock();
  }
}

void Parcels::send(NodeId peer, Page page) {
  const PageLock locked(pages_, page);
  TablesLock lock(tables_.mutex);
  if (!at_home(pages_.state(page)) || pages_.is_sealed(page)) return;
  // The versions come first, so the page is at least as new as they say.
  Timestamp held = versions_.at_home();
  held[tables_.self] = tables_.log.head(tables_.self);
  const std::uint32_t generation = migration_.generation();
  // A page that its home is writing stays open, with the bytes that are sent as its twin.
  PageList twinned;
  if (!intervals_.open_beside_copy(page, twinned)) copies_.track(page);
  lock.unlock();
  intervals_.fill_twins(twinned);
  pages_.settle(locked.pages());

  const std::scoped_lock using_scratch(scratch_mutex_);
  Bytes room = scratch_;
  held.write(room);
  copies_.copy_for_peer(page, [&](ConstBytes bytes) { put(room, bytes); });
  tables_.note(page, "carried");
  messenger_.send(peer, Parcel{page, generation}, {scratch_.data(), room.data()}, Flags::more);
  pages_carried_.add();
}

void Parcels::keep(NodeId home, Page page, std::uint32_t generation, ConstBytes body) {
  const std::scoped_lock lock(inbox_mutex_);
  const std::span waiting = std::span(inbox_).first(waiting_);
  const auto at =
      static_cast<std::size_t>(std::ranges::find(waiting, page, &Slot::page) - waiting.begin());
  if (at == inbox_.size()) return;
  waiting_ = std::max(waiting.size(), at + 1);
  Slot& slot = inbox_[at];
  slot.page = page;
  slot.home = home;
  slot.generation = generation;
  slot.held = Timestamp::read(body, messenger_.nodes());
  invariant(body.size() == slot.bytes.size(), "a parcel holds one page");
  std::ranges::copy(body, slot.bytes.begin());
}

void Parcels::unpack(std::span<const Page> pages, const Timestamp& applied) {
  for (const Slot& parcel : std::span(taken_).first(taken_count_)) {
    const Page page = parcel.page;
    if (!std::ranges::binary_search(pages, page)) continue;
    const State state = pages_.state(page);
    if (parcel.home != pages_.home(page)) tables_.note(page, "parcel from an old home");
    if (state != State::invalid && state != State::condemned) continue;
    TablesLock lock(tables_.mutex);
    if (!counts(parcel, applied)) continue;
    lock.unlock();
    restore(parcel);
    PageList twinned;
    lock.lock();
    tables_.policy->on_fetch(page);
    pages_.move(page, state == State::condemned ? State::dirty : State::clean);
    intervals_.open_as_advised(page, tables_.policy->intent_for(page), twinned);
    lock.unlock();
    intervals_.fill_twins(twinned);
    pages_.grant({&page, 1});
    carried_pages_used_.add();
  }
}

void Parcels::forget(PageRun run) {
  const std::scoped_lock lock(inbox_mutex_);
  for (std::size_t at = waiting_; at-- != 0;) {
    if (contains(run, inbox_[at].page)) std::swap(inbox_[at], inbox_[--waiting_]);
  }
}

bool Parcels::counts(const Slot& parcel, const Timestamp& applied) const {
  if (pages_.is_sealed(parcel.page)) return false;
  // Versions say nothing of what was written while the page had another home.
  if (parcel.generation != migration_.generation()) return false;
  // Nor do they cover this node's writes to a borrowed page, until the loan has had its notice.
  if (intervals_.has_unannounced_loans()) return false;
  Timestamp needed = versions_.required(parcel.home);
  needed[parcel.home] = applied[parcel.home];
  needed[messenger_.self()] = versions_.published()[parcel.home];
  return parcel.held.covers(needed);
}

// The page may still be open to the program. Only the bytes that others have changed are stored,
// and a program without races has no thread here that is using those.
void Parcels::restore(const Slot& parcel) {
  tables_.note(parcel.page, "restored from a parcel");
  const std::scoped_lock using_scratch(scratch_mutex_);
  std::byte* const twin = pages_.twin(parcel.page);
  const std::byte* const before =
      twin != nullptr ? twin : tables_.memory.data({parcel.page, 1}).data();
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
  tables_.memory.apply_diff(parcel.page, news, pages_.access(parcel.page) != Access::write);
}

}  // namespace edgedsm::lrc

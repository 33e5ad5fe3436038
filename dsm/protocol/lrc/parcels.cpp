#include "protocol/lrc/parcels.hpp"

#include <algorithm>
#include <cstring>

namespace edgedsm::lrc {
namespace {

struct Subscribe {
  static constexpr Kind kind = Kind::subscribe;
  Page page;
  std::uint32_t credit;
};

/// Followed by a version for each node, and the page.
struct Parcel {
  static constexpr Kind kind = Kind::parcel;
  Page page;
  std::uint32_t generation;
};

// Nobody sees whether a parcel is read, so a subscription runs out. A miss renews it for longer.
constexpr std::uint16_t first_credit = 4;
constexpr std::uint16_t most_credit = 64;

/// Takes into page and twin what others have changed. The program may be writing other bytes of the
/// page meanwhile, and a byte that it has changed stays in its next diff.
void merge(ConstBytes news, std::byte* twin, volatile std::byte* page) {
  for (std::size_t line = 0; line < news.size(); line += 64) {
    if (std::memcmp(&news[line], twin + line, 64) == 0) continue;
    for (std::size_t at = line; at < line + 64; ++at) {
      if (news[at] == twin[at] || page[at] != twin[at]) continue;
      page[at] = twin[at] = news[at];
    }
  }
}

}  // namespace

Parcels::Parcels(Node& node, NoticeLog& log, Versions& versions, Migration& migration,
                 Subscriptions& subscriptions, Intervals& intervals)
    : node_(node),
      log_(log),
      versions_(versions),
      migration_(migration),
      subscriptions_(subscriptions),
      intervals_(intervals),
      pages_carried_(node.counters.named("pages_carried")),
      carried_pages_used_(node.counters.named("carried_pages_used")),
      habits_(subscriptions.pages_a_peer()),
      outgoing_(node.nodes * sizeof(Position) + node.memory.page_bytes()),
      inbox_(habits_.size(), Slot{.bytes = std::vector<std::byte>(node.memory.page_bytes())}),
      restored_(inbox_.size()) {
  node.messenger.on<Subscribe>([this](NodeId peer, const Subscribe& request, ConstBytes) {
    const std::scoped_lock lock(node_.mutex);
    subscriptions_.add(peer, request.page, static_cast<std::uint16_t>(request.credit));
  });
  node.messenger.on<Parcel>([this](NodeId home, const Parcel& parcel, ConstBytes body) {
    const std::scoped_lock lock(node_.mutex);
    keep(home, parcel.page, parcel.generation, body);
  });
}

void Parcels::note_hot_miss(Page page) {
  if (habits_.empty()) return;
  const auto habit = std::ranges::find_if(
      habits_, [&](const Habit& known) { return known.page == page && known.credit != 0; });
  if (habit == habits_.end()) {
    habits_[next_habit_++ % habits_.size()] = {page, first_credit};
    return;
  }
  node_.messenger.send(*node_.homes.known(page), Subscribe{page, habit->credit}, {},
                       multiedge::Flags::more);
  habit->credit = std::min<std::uint16_t>(2 * habit->credit, most_credit);
}

void Parcels::send(NodeId peer) {
  for (Subscriptions::Entry& entry : subscriptions_.of(peer)) {
    if (!std::exchange(entry.stale, false) || !node_.is_home(entry.page)) continue;
    --entry.credit;
    // The versions come first, so the page is at least as new as they say.
    Timestamp held = versions_.at_home();
    held[index(node_.self)] = log_.head(node_.self);
    const auto rest =
        std::ranges::copy(std::as_bytes(std::span(held).first(node_.nodes)), outgoing_.begin()).out;
    std::ranges::copy(intervals_.lend(entry.page), rest);
    node_.messenger.send(peer, Parcel{entry.page, migration_.generation()}, outgoing_,
                         multiedge::Flags::more);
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
  for (Position& version : std::span(slot.held).first(node_.nodes)) version = take<Position>(body);
  std::ranges::copy(body, slot.bytes.begin());
}

std::span<const Page> Parcels::unpack(const Timestamp& applied) {
  std::size_t count = 0;
  for (const Slot& parcel : std::span(inbox_).first(waiting_)) {
    const State state = node_.pages[parcel.page].state;
    if ((state != State::untracked && state != State::condemned) || !counts(parcel, applied)) {
      continue;
    }
    restore(parcel);
    restored_[count++] = parcel.page;
  }
  const std::span pages = std::span(restored_).first(count);
  if (pages.empty()) return pages;
  std::ranges::sort(pages);
  intervals_.give_access(pages, std::nullopt);
  carried_pages_used_.add(count);
  return pages;
}

bool Parcels::counts(const Slot& parcel, const Timestamp& applied) const {
  // Versions say nothing of what was written while the page had another home.
  if (parcel.generation != migration_.generation()) return false;
  Timestamp needed = versions_.required(parcel.home);
  needed[index(parcel.home)] = applied[index(parcel.home)];
  needed[index(node_.self)] = versions_.published()[index(parcel.home)];
  return versions_.covers(parcel.held, needed);
}

// The page may still be open to the program, whose other threads see no byte of theirs change.
void Parcels::restore(const Slot& parcel) {
  PageState& state = node_.pages[parcel.page];
  const Bytes page = node_.memory.data({parcel.page, 1});
  if (state.state == State::condemned) {
    merge(parcel.bytes, state.twin, page.data());
  } else {
    std::ranges::copy(parcel.bytes, page.begin());
  }
  state.state = state.state == State::condemned ? State::dirty : State::clean;
  state.expected = false;
}

}  // namespace edgedsm::lrc

#include "coherence/lrc/updates.hpp"

namespace edgedsm::lrc {
namespace {

struct VersionsRequest {
  static constexpr Kind kind = Kind::versions_request;
  Call* call;
};

/// Followed by a timestamp.
struct VersionsAnswer {
  static constexpr Kind kind = Kind::versions;
  Call* call;
};

}  // namespace

Updates::Updates(const ProtocolParts& parts, PageStates& pages, Versions& versions, Policy& policy,
                 const Timestamp& applied)
    : messenger_(parts.messenger),
      memory_(parts.memory),
      pages_(pages),
      versions_(versions),
      policy_(policy),
      applied_(applied),
      updates_applied_(messenger_.probe().counter("updates_applied")),
      updates_stopped_(messenger_.probe().counter("updates_stopped")),
      watched_(pages.count()),
      inbox_(pages.count(), messenger_.tuning()),
      staged_(inbox_.capacity()),
      floor_(messenger_.nodes()),
      arrived_(messenger_.nodes(), floor_) {
  messenger_.on<Update>([this](NodeId writer, const Update& update, ConstBytes diff) {
    const PageLock lock(pages_);
    receive(writer, update, diff);
  });
  messenger_.on<VersionsRequest>([this](NodeId from, VersionsRequest request, ConstBytes) {
    std::array<std::byte, Timestamp::most_bytes> buffer;
    Bytes room = buffer;
    versions_.at_home().write(room);
    messenger_.send(from, VersionsAnswer{request.call}, {buffer.data(), room.data()});
  });
  messenger_.on<VersionsAnswer>([this](NodeId home, VersionsAnswer answer, ConstBytes body) {
    {
      const PageLock lock(pages_);
      versions_.confirm(home, Timestamp::read(body, messenger_.nodes()));
    }
    messenger_.complete(*answer.call);
  });
}

void Updates::receive(NodeId writer, const Update& update, ConstBytes diff) {
  if (update.position <= applied_[writer] || !watched_[update.page][index(writer)]) return;
  if (!inbox_.keep(writer, update, diff)) {
    policy_.on_updates_overflowed(update.page);
    inbox_.clear(update.page);
    return stop(update.page);
  }
  Position& last = arrived_[index(update.home)][writer];
  if (writer != update.home) last = std::max(last, update.position);
}

void Updates::watch(Page page, NodeId writer, bool wanted) {
  if (watched_[page][index(writer)] == wanted) return;
  watched_[page][index(writer)] = wanted;
  // The fence keeps a start and a stop in order.
  messenger_.send(writer, Watch{page, wanted}, {}, Flags::backward_fence | Flags::more);
}

void Updates::stop(Page page) {
  if (watched_[page].none()) return;
  updates_stopped_.add();
  for (std::size_t writer = 0; writer < messenger_.nodes(); ++writer)
    watch(page, node_id(writer), false);
}

bool Updates::confirm_landings(const Timestamp& goal, PageLock& lock) {
  if (!messenger_.tuning().update) return false;
  NodeSet homes;
  for (std::size_t at = 0; at < messenger_.nodes(); ++at) {
    const NodeId writer = node_id(at);
    if (goal[writer] <= applied_[writer]) continue;
    for (std::size_t home = 0; home < messenger_.nodes(); ++home) {
      const Position last = arrived_[home][writer];
      if (last > applied_[writer] &&
          std::min(last, goal[writer]) > versions_.seen(node_id(home))[writer]) {
        homes[home] = true;
      }
    }
  }
  if (homes.none()) return false;
  lock.unlock();
  {
    const Booked waiting(messenger_.probe(), Activity::data);
    Call call{.pending = homes.count()};
    for (std::size_t home = 0; home < messenger_.nodes(); ++home) {
      if (homes[home]) messenger_.send(node_id(home), VersionsRequest{&call}, {}, Flags::more);
    }
    messenger_.wait(call);
  }
  lock.lock();
  return true;
}

bool Updates::stage(Page page, NodeId home, NodeId writer, Position position) {
  if (!messenger_.tuning().update) return false;
  UpdateInbox::Entry* const entry = inbox_.take(page, writer, position);
  if (entry == nullptr) {
    if (policy_.wants_updates(page, writer)) watch(page, writer, true);
    return false;
  }
  const Policy::Verdict verdict = policy_.on_update(page, entry->bytes);
  if (verdict == Policy::Verdict::stop) stop(page);
  const bool landed = writer == home || position <= versions_.seen(home)[writer];
  const bool in_order = position > floor_[writer];
  if (!landed || !in_order || !is_valid_copy(pages_.state(page))) {
    inbox_.discard(entry);
    return false;
  }
  if (verdict == Policy::Verdict::hide) pages_.hide(page);
  staged_[staged_count_++] = entry;
  return true;
}

void Updates::apply_staged() {
  const std::span staged(staged_.data(), std::exchange(staged_count_, 0));
  std::ranges::sort(staged, {}, [](const UpdateInbox::Entry* entry) {
    return std::tuple(entry->update.page, entry->update.order, entry->writer);
  });
  for (UpdateInbox::Entry* const entry : staged) {
    const Page page = entry->update.page;
    // A notice of another writer's may have invalidated the page since.
    if (is_valid_copy(pages_.state(page))) {
      invariant(entry->update.home == pages_.home(page), "no update outlives a move of its home");
      messenger_.probe().note(page, "updated");
      // The twin too, or this node's next diff would pass these bytes off as its own.
      if (pages_.twin(page) != nullptr) diff::apply(entry->diff(), pages_.twin(page), true);
      memory_.apply_diff(page, entry->diff());
      updates_applied_.add();
    }
    inbox_.discard(entry);
  }
}

}  // namespace edgedsm::lrc

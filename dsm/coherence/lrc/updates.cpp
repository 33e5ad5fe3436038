#include "coherence/lrc/updates.hpp"

#include "coherence/diffs/encoding.hpp"

namespace edgedsm::lrc {

Updates::Updates(Tables& tables, const Timestamp& applied)
    : tables_(tables),
      applied_(applied),
      updates_applied_(messenger_.probe().counter("updates_applied")),
      updates_stopped_(messenger_.probe().counter("updates_stopped")),
      inbox_(pages_.count(), messenger_.tuning()),
      staged_(inbox_.capacity()),
      floor_(messenger_.nodes()) {
  messenger_.on<Update>([this](NodeId writer, const Update& update, ConstBytes diff) {
    const TablesLock lock(tables_.mutex);
    receive(writer, update, diff);
  });
}

void Updates::receive(NodeId writer, const Update& update, ConstBytes diff) {
  if (update.position <= applied_[writer] || !watched_[update.page][index(writer)]) return;
  if (inbox_.keep(writer, update, diff)) return;
  policy_.on_updates_overflowed(update.page);
  inbox_.clear(update.page);
  stop(update.page);
}

void Updates::watch(Page page, NodeId writer, bool wanted) {
  if (watched_[page][index(writer)] == wanted) return;
  watched_[page][index(writer)] = wanted;
  // The fence keeps a start and a stop in order.
  messenger_.send(writer, Watch{page, wanted}, {}, Flags::backward_fence | Flags::more);
}

void Updates::unwatch(Page page, NodeId writer) {
  if (watched_[page][index(writer)]) updates_stopped_.add();
  watch(page, writer, false);
}

void Updates::stop(Page page) {
  if (watched_[page].none()) return;
  updates_stopped_.add();
  for (std::size_t writer = 0; writer < messenger_.nodes(); ++writer)
    watch(page, node_id(writer), false);
}

bool Updates::stage(Page page, NodeId home, NodeId writer, Position position) {
  if (!messenger_.tuning().update) return false;
  UpdateInbox::Entry* const entry = inbox_.take(page, writer, position);
  if (entry == nullptr) {
    policy_.wants_updates(page, writer) ? watch(page, writer, true) : unwatch(page, writer);
    return false;
  }
  const Policy::Verdict verdict = policy_.on_update(page, entry->bytes);
  if (verdict == Policy::Verdict::stop) stop(page);
  const bool in_order = position > floor_[writer];
  if (!in_order || !is_valid_copy(pages_.state(page)) || pages_[page].to_invalidate) {
    inbox_.discard(entry);
    return false;
  }
  if (verdict == Policy::Verdict::hide) pages_[page].to_hide = true;
  if (writer != home && position > versions_.seen(home)[writer])
    pages_[page].had_early_update = true;
  staged_[staged_count_++] = entry;
  return true;
}

void Updates::sort_staged() {
  std::ranges::sort(staged(), {}, [](const WaitingUpdate* entry) {
    return std::tuple(entry->update.page, entry->update.order, entry->writer);
  });
}

void Updates::apply_staged(std::span<const Page> pages) {
  const auto page_of = [](const WaitingUpdate* entry) { return entry->update.page; };
  const std::span entries(std::ranges::lower_bound(staged(), pages.front(), {}, page_of),
                          std::ranges::upper_bound(staged(), pages.back(), {}, page_of));
  for (const WaitingUpdate* const entry : entries) {
    const Page page = page_of(entry);
    // A notice of another writer's may have invalidated the page.
    if (!is_valid_copy(pages_.state(page))) continue;
    invariant(entry->update.home == pages_.home(page), "no update outlives a move of its home");
    tables_.note(page, "updated");
    // The twin too, or this node's next diff would pass these bytes off as its own.
    if (pages_.twin(page) != nullptr) diff::apply(entry->diff(), pages_.twin(page), true);
    tables_.memory.apply_diff(page, entry->diff(), pages_.access(page) != Access::write);
    updates_applied_.add();
  }
}

void Updates::discard_staged() {
  for (WaitingUpdate* const entry : staged()) inbox_.discard(entry);
  staged_count_ = 0;
}

}  // namespace edgedsm::lrc

#include "coherence/lrc/update_inbox.hpp"

namespace edgedsm::lrc {

bool UpdateInbox::keep(NodeId writer, const Update& update, ConstBytes diff) {
  Entry*& list = lists_[update.page];
  std::size_t waiting = 0;
  for (const Entry* entry = list; entry != nullptr; entry = entry->next) ++waiting;
  if (waiting == most_a_page_) return false;

  Entry*& spare = spare_[size_class(diff.size())];
  void* block = spare;
  if (spare != nullptr) {
    spare = spare->next;
  } else {
    const std::size_t bytes = smallest_block << size_class(diff.size());
    if (used_bytes_ + bytes > store_.bytes().size()) return false;
    block = &store_.bytes()[std::exchange(used_bytes_, used_bytes_ + bytes)];
  }
  list = new (block) Entry{list, update, static_cast<std::uint32_t>(diff.size()), writer};
  std::memcpy(static_cast<void*>(list + 1), diff.data(), diff.size());
  ++live_entries_;
  return true;
}

UpdateInbox::Entry* UpdateInbox::take(Page page, NodeId writer, Position position) {
  if (live_entries_ == 0) return nullptr;
  for (Entry** link = &lists_[page]; *link != nullptr; link = &(*link)->next) {
    if ((*link)->writer == writer && (*link)->update.position == position) {
      return std::exchange(*link, (*link)->next);
    }
  }
  return nullptr;
}

void UpdateInbox::discard(Entry* entry) {
  entry->next = std::exchange(spare_[size_class(entry->bytes)], entry);
  if (--live_entries_ != 0) return;
  // Starting afresh lets blocks of one size become blocks of another.
  used_bytes_ = 0;
  spare_ = {};
}

void UpdateInbox::clear(Page page) {
  Entry*& list = lists_[page];
  while (list != nullptr) discard(std::exchange(list, list->next));
}

}  // namespace edgedsm::lrc

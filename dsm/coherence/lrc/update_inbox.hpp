// Updates that have come, and wait for their notices.
#pragma once

#include "coherence/lrc/readers.hpp"

namespace edgedsm::lrc {

/// Its diff follows it in the store.
struct WaitingUpdate {
  WaitingUpdate* next;
  Update update;
  std::uint32_t bytes;
  NodeId writer;

  ConstBytes diff() const { return {reinterpret_cast<const std::byte*>(this + 1), bytes}; }
};

/// A list for each page, in a store of bounded size.
class UpdateInbox {
 public:
  using Entry = WaitingUpdate;

  UpdateInbox(std::size_t pages, const Tuning& tuning)
      : most_a_page_(tuning.updates_a_page), store_(tuning.update_inbox_bytes), lists_(pages) {}

  /// The most entries that there can be.
  std::size_t capacity() const { return store_.bytes().size() / smallest_block; }
  /// False if there is no room, in the store or in the page's list.
  bool keep(NodeId writer, const Update& update, ConstBytes diff);
  /// Takes out the update for that notice, if it is here. The caller must `discard` it.
  Entry* take(Page page, NodeId writer, Position position);
  void discard(Entry* entry);
  /// Discards all of the page's.
  void clear(Page page);

 private:
  static constexpr std::size_t smallest_block = 64;

  /// Blocks come in sizes that double.
  static std::size_t size_class(std::size_t diff_bytes) {
    return std::bit_width((sizeof(Entry) + diff_bytes - 1) / smallest_block);
  }

  std::size_t most_a_page_;
  Reservation store_;
  std::size_t used_bytes_ = 0;
  std::size_t live_entries_ = 0;
  std::array<Entry*, 12> spare_{};
  PageTable<Entry*> lists_;
};

}  // namespace edgedsm::lrc

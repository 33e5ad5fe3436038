// Who is each page's home. Node 0 decides; every node remembers what it has been told.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "base/program_view.hpp"
#include "net/messenger.hpp"

namespace edgedsm {

/// What `main` writes before the first remote worker starts stays on node 0 as the pages' *seed*,
/// and decides no home. When such a page gets its home, node 0 sends the seed there, and names
/// that home to other nodes only once the seed has arrived.
class Directory final : public Homes {
 public:
  static constexpr NodeId keeper{0};

  Directory(Messenger& messenger, NodeMemory& memory);

  std::optional<NodeId> known(Page page) const override {
    const Entry entry = known_[page].load(std::memory_order_acquire);
    return entry == 0 ? std::nullopt : std::optional(node_id(entry - 1));
  }
  void find(PageRun run) override;
  void learn(PageRun run, NodeId home) override;
  void move(PageRun run, NodeId home) override;

  /// Gives a home to each of the pages that has none yet. `placement` is a node, `EDSM_BLOCK` or
  /// `EDSM_CYCLIC`. Waits.
  void place(PageRun run, int placement);
  /// Ends the time in which node 0 has shared memory to itself, unless it has ended. It calls
  /// `protect`, and notes which pages have a seed. No fault finds a home meanwhile.
  void begin_sharing(const std::function<void()>& protect);
  /// Calls `work` if that time has not ended, and keeps it from ending meanwhile.
  bool do_unshared(const auto& work) {
    if (memory_.is_protected()) return false;
    const std::scoped_lock lock(mutex_);
    if (memory_.is_protected()) return false;
    work();
    return true;
  }

  // On node 0, the heap says where its blocks lie. A touch gives homes within one block only.
  void end_statics(Page first_of_heap);
  void begin_block(PageRun block, int placement);
  void end_block(PageRun block, PageRun freed_part);
  /// The two steps of a renewal, on every node.
  Traffic seal(PageRun run);
  void forget(PageRun run);

 private:
  /// A node's number plus one; zero for none.
  using Entry = std::uint8_t;
  enum class Seed : std::uint8_t { none, here, on_its_way };
  struct Edges {
    bool begins_block : 1;
    bool ends_block : 1;
  };
  struct Transfer {
    PageRun run;
    Handle write;
  };

  static Entry entry_of(std::size_t node) { return static_cast<Entry>(node + 1); }
  /// The part of `run` that is in one block with `touched`.
  PageRun within_block(PageRun run, Page touched) const;
  void mark_edges(PageRun block, bool marked);
  void remember(Page page, Entry entry);
  void answer(PageRun run, Caller caller);
  void assign(PageRun run, NodeId toucher);
  void assign_placed(PageRun run, int placement);
  void send_seeds(PageRun run);
  void settle_transfers();

  Messenger& messenger_;
  NodeMemory& memory_;
  Tuning::HomeRule rule_;
  std::uint32_t answer_pages_;
  Counter& lookups_;
  Counter& pages_seeded_;
  PageTable<std::atomic<Entry>> known_;

  // The rest is used on node 0 only.
  Mutex mutex_;
  PageTable<Entry> homes_;
  PageTable<Seed> seeds_;
  PageTable<Edges> edges_;
  std::vector<Transfer> transfers_;
  std::size_t transfer_count_ = 0;
};

}  // namespace edgedsm

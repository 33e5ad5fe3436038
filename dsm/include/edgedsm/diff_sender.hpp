// The pool of twins, and the two ways in which a diff reaches its home.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "edgedsm/memory.hpp"
#include "edgedsm/probe.hpp"
#include "edgedsm/waiter.hpp"

namespace edgedsm {

class Messenger;

/// With the stage `dd`, a diff is a remote write into the home's copy. Otherwise diffs are packed
/// into messages, and a handler at the home applies them. Any thread may make any call.
class DiffSender {
  struct Workspace;

 public:
  DiffSender(Messenger& messenger, NodeMemory& memory);

  std::byte* make_twin(Page page);
  /// Room for one page, which holds anything. There is as much room as there are pages.
  std::byte* take_buffer();
  /// Takes back a twin or a buffer.
  void drop_twin(std::byte* twin);

  /// The diffs that one thread makes in a row. It holds a mutex while it lives, and has issued all
  /// its diffs when it ends, so let it end before an operation whose fence must cover them.
  class Batch {
   public:
    explicit Batch(DiffSender& sender);
    ~Batch();
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;

    /// Finds the bytes that differ from the twin, and brings the twin up to date. The program may
    /// be writing the page meanwhile. Returns how many there are.
    std::size_t compare(Page page, std::byte* twin);
    /// Sends exactly those bytes to `home`, unfenced. `pushed` tells the home that readers get
    /// them too, as an update. A packed diff can take a `label` to the home's `land`.
    void send(NodeId home, bool pushed = false, ConstBytes label = {});
    /// Encodes those bytes. The results of up to `most_kept` calls last as long as the batch.
    ConstBytes keep_encoded();
    /// Issues the diffs that have been held back for packing.
    void finish();

   private:
    void send_direct(NodeId home);
    void pack(NodeId home, bool pushed, ConstBytes label);

    DiffSender& sender_;
    Workspace& workspace_;
    // The last diff. Its bytes are taken from the twin, which holds still, and not from the page.
    Page page_{};
    ConstBytes twin_;
    std::size_t changed_bytes_ = 0;
    std::size_t changed_runs_ = 0;
    std::size_t kept_bytes_ = 0;
    std::size_t packed_bytes_ = 0;
    NodeId packed_home_{};
  };
  std::size_t most_kept() const;

  static constexpr std::size_t most_label_bytes = 2047;
  struct Landing {
    NodeId writer;
    Page page;
    ConstBytes diff;
    bool pushed;
    ConstBytes label;
  };
  /// What the home does with each packed diff. Unless a protocol replaces it, it stores the diff.
  std::function<void(const Landing&)> land;

 private:
  struct Workspace {
    Mutex mutex;
    std::vector<std::uint64_t> mask;
    Reservation packed;
    Reservation kept;

    explicit Workspace(const DiffSender& sender);
  };

  Messenger& messenger_;
  NodeMemory& memory_;
  Counter& twins_made_;
  Counter& diffs_;
  Counter& diff_bytes_;

  Mutex twins_mutex_;
  Reservation twins_;
  std::size_t twins_used_bytes_ = 0;
  /// Dropped twins, linked through their first word. Reusing one saves the kernel a fresh page.
  std::byte* spare_twins_ = nullptr;
  /// One for each worker that the node has a core for, and one for all other threads.
  std::deque<Workspace> workspaces_;
};

}  // namespace edgedsm

// The twin pool, and the two ways in which a diff reaches its home.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "base/node_memory.hpp"
#include "coherence/diffs/encoding.hpp"
#include "net/messenger.hpp"

namespace edgedsm {

/// A direct diff is a remote write into the home's copy. A packed one is part of a message, which a
/// handler at the home applies under the page mutex. Every call needs that mutex.
class DiffSender final : public Diffs {
 public:
  DiffSender(Messenger& messenger, NodeMemory& memory, Mutex& mutex);

  std::byte* make_twin(Page page) override;
  void drop_twin(std::byte* twin) override;
  std::size_t send(Page page, std::byte* twin, NodeId home) override;
  void finish() override;

  /// A twin for a page that is about to be installed with these bytes, or with zeros if empty.
  std::byte* make_twin_of(ConstBytes bytes);

  // `send`, in steps.
  /// Finds the changed bytes, and brings the twin up to date. Returns whether there are any.
  bool compare(Page page, std::byte* twin);
  /// Sends the diff that `compare` found last. `pushed` says that readers get it too, as an update.
  std::size_t send_compared(NodeId home, bool pushed);
  /// How many bytes it changes.
  std::size_t changed_bytes() const;
  /// That diff, encoded. It lasts until the next `compare`.
  ConstBytes encoded();

  /// Called at the home, with the mutex, before each packed diff is stored.
  std::function<void(Page page, ConstBytes diff, bool pushed)> on_landing;
  /// Where twins are cut from, front first.
  Bytes twin_space() const { return twins_.bytes(); }

 private:
  static constexpr std::size_t max_pieces = 512;

  std::byte* take_twin();
  void send_direct(NodeId home, std::size_t bytes, std::size_t runs);
  void pack(NodeId home, bool pushed);
  void apply_packed(ConstBytes diffs);

  Messenger& messenger_;
  NodeMemory& memory_;
  Mutex& mutex_;
  Counter& twins_made_;
  Counter& diffs_;
  Counter& diff_bytes_;

  Reservation twins_;
  std::size_t twins_used_bytes_ = 0;
  /// Dropped twins, linked through their first word: reusing one saves the kernel a fresh page.
  std::byte* spare_twins_ = nullptr;

  // The last diff. Its bytes are taken from the twin, which holds still, and not from the page.
  Page compared_page_{};
  ConstBytes compared_twin_;
  std::vector<std::uint64_t> mask_;
  std::vector<std::byte> encoding_room_;
  ConstBytes encoded_;

  Reservation packed_;
  std::size_t packed_bytes_ = 0;
  NodeId packed_home_{};
};

}  // namespace edgedsm

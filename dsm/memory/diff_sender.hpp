// The twin pool, and the two ways in which a diff reaches its home.
#pragma once

#include <array>
#include <span>

#include "edgedsm/protocol.hpp"
#include "memory/address_space.hpp"
#include "memory/compare.hpp"
#include "runtime/messenger.hpp"

namespace edgedsm {

class SharingTracker;

/// A direct diff is a remote write into the home's copy. A packed one is a message with the runs of
/// several pages, which a handler at the home applies.
class DiffSender final : public Diffs {
 public:
  DiffSender(Messenger& messenger, AddressSpace& memory, Counters& counters, bool direct,
             SharingTracker* tracker);

  std::byte* make_twin(Page page) override;
  void drop_twin(std::byte* twin) override;
  std::size_t send(Page page, std::byte* twin, NodeId home) override;
  void finish() override;

 private:
  static constexpr std::size_t max_pieces = 512;

  void send_direct(Page page, ConstBytes twin, NodeId home, std::size_t bytes, std::size_t runs);
  void pack(Page page, ConstBytes twin, NodeId home);
  void apply_packed(ConstBytes runs);

  Messenger& messenger_;
  AddressSpace& memory_;
  bool direct_;
  /// Unless null, it must see each diff land, so none is written directly.
  SharingTracker* tracker_;
  CompareFunction compare_ = comparers().front().compare;
  Counter& twins_made_;
  Counter& diffs_;
  Counter& diff_bytes_;

  Reservation twins_;
  std::size_t twins_used_bytes_ = 0;
  /// Dropped twins, linked through their first word: reusing one saves the kernel a fresh page.
  std::byte* spare_twins_ = nullptr;

  std::vector<std::uint64_t> mask_;
  std::array<multiedge::Piece, max_pieces> pieces_{};
  Reservation packed_{multiedge::max_message_bytes - 64};
  std::size_t packed_bytes_ = 0;
  NodeId packed_home_{};
};

}  // namespace edgedsm

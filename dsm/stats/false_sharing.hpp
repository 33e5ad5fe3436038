// Recognises falsely shared pages from the protocol's own diffs and write notices.
//
// A diff that is made in a barrier holds writes that no other node has seen. If the same barrier
// brings a notice for that page, two nodes have written it with no order between them. In a program
// without races, they wrote different bytes.
#pragma once

#include <array>
#include <atomic>

#include "edgedsm/probe.hpp"

namespace edgedsm {

class FalseSharing {
 public:
  explicit FalseSharing(Counter& diffs) : diffs_(diffs) {}

  void begin_meeting() {
    pages_in_meeting_ = 0;
    meeting_ = ++meetings_;
  }
  /// A lock that leaves during the meeting ends it too, since its next holder sees our writes.
  void end_meeting() { meeting_.store(0, relaxed); }

  void diffed(Page page) {
    const std::uint32_t meeting = meeting_.load(relaxed);
    if (meeting == 0) return;
    count_page();
    slot_of(page).store(mark(page, meeting), relaxed);
  }
  void noticed(Page page) {
    const std::uint32_t meeting = meeting_.load(relaxed);
    if (meeting == 0) return;
    count_page();
    if (slot_of(page).load(relaxed) != mark(page, meeting)) return;
    slot_of(page).store(mark(page, falsely_shared), relaxed);
    diffs_.add();
  }

  /// Whether the page's latest diff at a barrier met another node's notice.
  bool holds(Page page) { return slot_of(page).load(relaxed) == mark(page, falsely_shared); }
  /// Whether the latest barrier dealt with so many pages that they, and not its rounds, took the
  /// time.
  bool was_laden() const { return pages_in_meeting_.load(relaxed) >= laden_pages; }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr std::uint32_t falsely_shared = 0;
  static constexpr std::uint32_t laden_pages = 16;

  static std::uint64_t mark(Page page, std::uint32_t meeting) {
    return (std::uint64_t{index(page)} + 1) << 32 | meeting;
  }
  std::atomic<std::uint64_t>& slot_of(Page page) { return slots_[index(page) % slots_.size()]; }
  void count_page() {
    if (!was_laden()) pages_in_meeting_.fetch_add(1, relaxed);
  }

  Counter& diffs_;
  std::atomic<std::uint32_t> meetings_{0};
  /// Zero between meetings.
  std::atomic<std::uint32_t> meeting_{0};
  std::atomic<std::uint32_t> pages_in_meeting_{0};
  std::array<std::atomic<std::uint64_t>, 1 << 15> slots_{};
};

}  // namespace edgedsm

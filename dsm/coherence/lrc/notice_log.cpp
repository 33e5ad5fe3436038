#include "coherence/lrc/notice_log.hpp"

#include <algorithm>
#include <bit>

namespace edgedsm::lrc {

NoticeLog::NoticeLog(Messenger& messenger)
    : fabric_(messenger.fabric()),
      self_(messenger.self()),
      nodes_(messenger.nodes()),
      eager_(messenger.tuning().deposit_notices),
      capacity_(messenger.tuning().notice_log),
      write_notices_(messenger.probe().counter("write_notices")),
      words_(max_nodes + nodes_ * capacity_),
      heads_(words_.data(), max_nodes),
      rings_(words_.data() + max_nodes, nodes_ * capacity_),
      skipped_(nodes_) {
  if (eager_) fabric_.add_region(notices_region, words_.bytes(), {}, {});
}

Position NoticeLog::tail(NodeId writer) const {
  const Position end = head(writer) + deposit_limit();
  return std::max(skipped_[writer], end - std::min<Position>(end, capacity_));
}

void NoticeLog::put(NodeId writer, Notice notice) {
  const Position position = head(writer);
  rings_[slot(writer, position)].store(std::bit_cast<std::uint64_t>(notice),
                                       std::memory_order_relaxed);
  heads_[index(writer)].store(position + 1, std::memory_order_release);
}

void NoticeLog::append(Notice notice) {
  put(self_, notice);
  write_notices_.add();
  // Depositing at each multiple of the limit also keeps a deposit from wrapping around the ring.
  if (head(self_) % deposit_limit() == 0) deposit();
}

void NoticeLog::deposit() {
  const Position end = head(self_);
  if (!eager_ || end == deposited_) return;
  const std::size_t first = slot(self_, deposited_);
  const ConstBytes notices = std::as_bytes(rings_.subspan(first, end - deposited_));
  // Backward: the head must follow its notices. Forward: a later deposit must not overwrite old
  // notices while the head still says that they are there.
  const Flags head_fences = Flags::backward_fence | Flags::forward_fence;
  for (std::size_t peer = 0; peer < nodes_; ++peer) {
    if (node_id(peer) == self_) continue;
    fabric_.write(node_id(peer), {notices_region, (max_nodes + first) * sizeof(Notice)}, notices,
                  Flags::copy | Flags::more | traffic::notice);
    fabric_.write(node_id(peer), {notices_region, index(self_) * sizeof(Position)}, bytes_of(end),
                  head_fences | Flags::copy | Flags::more | traffic::notice);
  }
  deposited_ = end;
}

bool NoticeLog::load(NodeId writer, Position from, std::span<Notice> notices) const {
  Position position = from;
  for (Notice& notice : notices) {
    notice =
        std::bit_cast<Notice>(rings_[slot(writer, position++)].load(std::memory_order_relaxed));
  }
  // A deposit may be landing meanwhile, so the check comes after the loads. Pairs with the fence
  // that the transport takes before it stores a write.
  std::atomic_thread_fence(std::memory_order_acquire);
  return from >= tail(writer);
}

void NoticeLog::store(NodeId writer, Position from, ConstBytes notices) {
  for (Position position = from; !notices.empty() && position <= head(writer); ++position) {
    const auto notice = take<Notice>(notices);
    if (position == head(writer)) put(writer, notice);
  }
}

void NoticeLog::skip_to(NodeId writer, Position position) {
  if (eager_ || position <= head(writer)) return;
  skipped_[writer] = position;
  heads_[index(writer)].store(position, std::memory_order_release);
}

}  // namespace edgedsm::lrc

#include "protocol/lrc/notice_log.hpp"

#include <algorithm>
#include <bit>

namespace edgedsm::lrc {

using multiedge::Flags;

NoticeLog::NoticeLog(Node& node)
    : node_(node),
      eager_(node.stage("dw")),
      capacity_(node.settings.notice_log),
      write_notices_(node.counters.named("write_notices")),
      words_(max_nodes + node.nodes * capacity_),
      heads_(words_.data(), max_nodes),
      rings_(words_.data() + max_nodes, node.nodes * capacity_) {
  if (eager_) node.endpoint.add_region(notices_region, words_.bytes());
}

Position NoticeLog::tail(NodeId writer) const {
  const Position end = head(writer) + deposit_limit();
  return std::max(skipped_[index(writer)], end - std::min<Position>(end, capacity_));
}

void NoticeLog::put(NodeId writer, Notice notice) {
  const Position position = head(writer);
  rings_[slot(writer, position)].store(std::bit_cast<std::uint64_t>(notice),
                                       std::memory_order_relaxed);
  heads_[index(writer)].store(position + 1, std::memory_order_release);
}

void NoticeLog::append(Notice notice) {
  put(node_.self, notice);
  write_notices_.add();
  // Depositing at each multiple of the limit also keeps a deposit from wrapping around the ring.
  if (head(node_.self) % deposit_limit() == 0) deposit();
}

void NoticeLog::deposit() {
  const Position end = head(node_.self);
  if (!eager_ || end == deposited_) return;
  const std::size_t first = slot(node_.self, deposited_);
  const ConstBytes notices = std::as_bytes(rings_.subspan(first, end - deposited_));
  // Backward: the head must follow its notices. Forward: a later deposit must not overwrite the
  // ring ahead of a head that would give it away.
  constexpr Flags head_fences = Flags::backward_fence | Flags::forward_fence;
  for (std::size_t peer = 0; peer < node_.nodes; ++peer) {
    if (node_id(peer) == node_.self) continue;
    node_.endpoint.write(node_id(peer), {notices_region, (max_nodes + first) * sizeof(Notice)},
                         notices, Flags::copy | Flags::more | traffic::notice);
    node_.endpoint.write(node_id(peer), {notices_region, index(node_.self) * sizeof(Position)},
                         bytes_of(end), head_fences | Flags::copy | Flags::more | traffic::notice);
  }
  deposited_ = end;
}

bool NoticeLog::load(NodeId writer, Position from, std::span<Notice> notices) const {
  Position position = from;
  for (Notice& notice : notices) {
    notice =
        std::bit_cast<Notice>(rings_[slot(writer, position++)].load(std::memory_order_relaxed));
  }
  // A deposit may be landing meanwhile, so the check comes after the loads.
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
  skipped_[index(writer)] = position;
  heads_[index(writer)].store(position, std::memory_order_release);
}

}  // namespace edgedsm::lrc

#include "net/wait_gossip.hpp"

namespace edgedsm {

void WaitGossip::count(std::uintptr_t condition, int change) {
  const std::scoped_lock lock(mutex_);
  const unsigned bit = bit_of(condition);
  own_waits_[bit] += change;
  invariant(own_waits_[bit] >= 0, "a wait ends after it has begun");
  Summary& own = summaries_[index(self_)];
  own.bits = (own.bits & ~(std::uint64_t{1} << bit)) | std::uint64_t{own_waits_[bit] != 0} << bit;
  ++own.version;
  sum_up();
}

void WaitGossip::sum_up() {
  std::uint64_t bits = 0;
  for (const Summary& summary : summaries_) bits |= summary.bits;
  anywhere_.store(bits, std::memory_order_release);
}

void WaitGossip::write(NodeId to, Bytes& room) {
  const std::scoped_lock lock(mutex_);
  std::byte& count = room[0] = {};
  room = room.subspan(1);
  for (std::size_t node = 0; node < summaries_.size(); ++node) {
    if (node_id(node) == to ||
        summaries_[node].version <= stated_[index(to) * summaries_.size() + node])
      continue;
    count = static_cast<std::byte>(static_cast<int>(count) + 1);
    put(room, bytes_of(static_cast<std::uint8_t>(node)));
    put(room, bytes_of(summaries_[node]));
  }
}

void WaitGossip::read(NodeId from, ConstBytes& bytes) {
  auto count = take<std::uint8_t>(bytes);
  if (count == 0) return;
  const std::scoped_lock lock(mutex_);
  for (; count != 0; --count) {
    const auto node = take<std::uint8_t>(bytes);
    const auto summary = take<Summary>(bytes);
    if (summary.version > summaries_.at(node).version) summaries_[node] = summary;
    std::uint64_t& stated = stated_[index(from) * summaries_.size() + node];
    stated = std::max(stated, summary.version);
  }
  sum_up();
}

}  // namespace edgedsm

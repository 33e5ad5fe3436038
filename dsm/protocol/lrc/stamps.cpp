#include "protocol/lrc/stamps.hpp"

#include <algorithm>
#include <cstring>

namespace edgedsm::lrc {
namespace {

/// A stamp is a position for each node, then any number of these, each followed by its notices.
struct Excerpt {
  Position from;
  std::uint32_t count;
  NodeId writer;
  std::uint16_t unused = 0;
};

void put(Bytes& room, ConstBytes bytes) {
  std::memcpy(room.data(), bytes.data(), bytes.size());
  room = room.subspan(bytes.size());
}

}  // namespace

Timestamp Stamps::known() const {
  Timestamp known = heard_;
  known[index(node_.self)] = log_.head(node_.self);
  return known;
}

std::size_t Stamps::write(NodeId to, Bytes stamp) {
  const Timestamp timestamp = known();
  Bytes room = stamp;
  put(room, std::as_bytes(std::span(timestamp).first(node_.nodes)));
  if (log_.eager()) return stamp.size() - room.size();

  std::array<Notice, max_stamp_bytes / sizeof(Notice)> notices;
  for (std::size_t at = 0; at < node_.nodes; ++at) {
    const NodeId writer = node_id(at);
    const Position from = std::max(told_[index(to)][at], told_all_[at]);
    const Position end = std::min(timestamp[at], log_.head(writer));
    if (writer == to || from >= end) continue;
    told_[index(to)][at] = end;
    if (sizeof(Excerpt) + (end - from) * sizeof(Notice) > room.size()) continue;
    const std::span part = std::span(notices).first(end - from);
    if (!log_.load(writer, from, part)) continue;
    put(room, bytes_of(Excerpt{from, static_cast<std::uint32_t>(part.size()), writer}));
    put(room, std::as_bytes(part));
  }
  return stamp.size() - room.size();
}

void Stamps::read(NodeId from, ConstBytes stamp) {
  for (std::size_t writer = 0; writer < node_.nodes; ++writer) {
    const auto position = take<Position>(stamp);
    heard_[writer] = std::max(heard_[writer], position);
    told_[index(from)][writer] = std::max(told_[index(from)][writer], position);
  }
  while (!stamp.empty()) {
    const auto excerpt = take<Excerpt>(stamp);
    log_.store(excerpt.writer, excerpt.from, stamp.first(excerpt.count * sizeof(Notice)));
    stamp = stamp.subspan(excerpt.count * sizeof(Notice));
  }
}

void Stamps::all_know(const Timestamp& common) { told_all_ = common; }

}  // namespace edgedsm::lrc

#include "coherence/lrc/stamps.hpp"

#include <numeric>

namespace edgedsm::lrc {
namespace {

/// A stamp is a timestamp, then any number of these, each followed by its notices.
struct Excerpt {
  Position from;
  std::uint32_t count;
  NodeId writer;
  std::uint16_t unused = 0;
};

}  // namespace

Stamps::Stamps(Messenger& messenger, NoticeLog& log)
    : messenger_(messenger),
      log_(log),
      stamp_bytes_(messenger.probe().counter("timestamp_bytes")),
      heard_(messenger.nodes()),
      stated_(messenger.nodes(), heard_),
      told_(messenger.nodes(), heard_),
      told_all_(heard_) {}

Timestamp Stamps::known() const {
  Timestamp known = heard_;
  known[messenger_.self()] = log_.head(messenger_.self());
  return known;
}

std::uint64_t Stamps::order() const {
  const Timestamp timestamp = known();
  return std::reduce(timestamp.positions().begin(), timestamp.positions().end());
}

std::size_t Stamps::write(NodeId to, Bytes stamp) {
  const Timestamp timestamp = known();
  const std::size_t most_bytes = std::min(stamp.size(), messenger_.tuning().stamp_bytes);
  Bytes room = stamp.first(most_bytes);
  if (messenger_.tuning().short_stamps) {
    // What this node has sent to the peer may not have come yet, so only its own word counts.
    timestamp.write(room, stated_[index(to)]);
  } else {
    put(room, std::as_bytes(timestamp.positions()));
  }
  stamp_bytes_.add(most_bytes - room.size());
  if (!log_.eager()) write_notices(to, timestamp, room);
  return most_bytes - room.size();
}

void Stamps::write_notices(NodeId to, const Timestamp& timestamp, Bytes& room) {
  std::array<Notice, max_stamp_bytes / sizeof(Notice)> notices;
  for (std::size_t at = 0; at < messenger_.nodes(); ++at) {
    const NodeId writer = node_id(at);
    const Position from = std::max(told_[index(to)][writer], told_all_[writer]);
    const Position end = std::min(timestamp[writer], log_.head(writer));
    if (writer == to || from >= end) continue;
    told_[index(to)][writer] = end;
    if (sizeof(Excerpt) + (end - from) * sizeof(Notice) > room.size()) continue;
    const std::span part = std::span(notices).first(end - from);
    if (!log_.load(writer, from, part)) continue;
    put(room, bytes_of(Excerpt{from, static_cast<std::uint32_t>(part.size()), writer}));
    put(room, std::as_bytes(part));
  }
}

void Stamps::read(NodeId from, ConstBytes stamp) {
  Timestamp timestamp(messenger_.nodes());
  if (messenger_.tuning().short_stamps) {
    timestamp = Timestamp::read(stamp, messenger_.nodes());
  } else {
    for (Position& position : timestamp.positions()) position = take<Position>(stamp);
  }
  invariant(timestamp[messenger_.self()] <= log_.head(messenger_.self()),
            "nobody has heard of an interval that has not closed");
  heard_.raise_to(timestamp);
  stated_[index(from)].raise_to(timestamp);
  told_[index(from)].raise_to(timestamp);
  while (!stamp.empty()) {
    const auto excerpt = take<Excerpt>(stamp);
    log_.store(excerpt.writer, excerpt.from, stamp.first(excerpt.count * sizeof(Notice)));
    stamp = stamp.subspan(excerpt.count * sizeof(Notice));
  }
}

}  // namespace edgedsm::lrc

#include "coherence/lrc/timestamp.hpp"

namespace edgedsm::lrc {

// A count, and then for each entry its writer and its position, seven bits to a byte, low bits
// first. The top bit of a byte says that another follows.
void Timestamp::write(Bytes& room, const Timestamp& floor) const {
  invariant(room.size() >= 1 + nodes_ * 11, "a timestamp has room");
  std::size_t used = 1;
  std::size_t count = 0;
  for (std::size_t writer = 0; writer < nodes_; ++writer) {
    Position position = positions_[writer];
    if (position <= floor.positions_[writer]) continue;
    ++count;
    room[used++] = static_cast<std::byte>(writer);
    for (; position >= 0x80; position >>= 7) room[used++] = static_cast<std::byte>(position | 0x80);
    room[used++] = static_cast<std::byte>(position);
  }
  room[0] = static_cast<std::byte>(count);
  room = room.subspan(used);
}

Timestamp Timestamp::read(ConstBytes& bytes, std::size_t nodes) {
  Timestamp timestamp(nodes);
  for (auto count = take<std::uint8_t>(bytes); count != 0; --count) {
    const auto writer = take<std::uint8_t>(bytes);
    invariant(writer < nodes, "a timestamp names nodes of the job");
    std::uint8_t part = 0x80;
    for (unsigned shift = 0; part >= 0x80 && shift < 64; shift += 7) {
      part = take<std::uint8_t>(bytes);
      timestamp.positions_[writer] |= Position{part & 0x7FU} << shift;
    }
  }
  return timestamp;
}

}  // namespace edgedsm::lrc

// Positions in the writers' logs, and vectors of them.
#pragma once

#include <algorithm>

#include "base/bytes.hpp"
#include "base/tuning.hpp"

namespace edgedsm::lrc {

/// How many write notices a writer has made. An interval is named by the count at its end.
using Position = std::uint64_t;

inline constexpr multiedge::RegionId versions_region{first_protocol_id};
inline constexpr multiedge::RegionId notices_region{first_protocol_id + 1};

/// A position for each writer.
class Timestamp {
 public:
  /// The most that `write` takes.
  static constexpr std::size_t most_bytes = 1 + max_nodes * 11;

  explicit Timestamp(std::size_t nodes) : nodes_(nodes) { std::ranges::fill(positions(), 0); }
  // A job seldom has as many nodes as there is room for, so only theirs are copied.
  Timestamp(const Timestamp& other) { *this = other; }
  Timestamp& operator=(const Timestamp& other) {
    if (this == &other) return *this;
    nodes_ = other.nodes_;
    std::ranges::copy(other.positions(), positions_.begin());
    return *this;
  }
  ~Timestamp() = default;

  Position& operator[](NodeId writer) { return positions_[index(writer)]; }
  Position operator[](NodeId writer) const { return positions_[index(writer)]; }
  std::span<Position> positions() { return std::span(positions_).first(nodes_); }
  std::span<const Position> positions() const { return std::span(positions_).first(nodes_); }

  bool covers(const Timestamp& other) const {
    return std::ranges::equal(positions(), other.positions(), std::greater_equal());
  }
  void raise_to(const Timestamp& other) {
    std::ranges::transform(positions(), other.positions(), positions_.begin(), std::ranges::max);
  }

  /// Writes the positions that are beyond `floor`'s, in as few bytes as each needs.
  void write(Bytes& room, const Timestamp& floor) const;
  void write(Bytes& room) const { write(room, Timestamp(nodes_)); }
  /// The positions that were left out read as zero.
  static Timestamp read(ConstBytes& bytes, std::size_t nodes);

 private:
  std::size_t nodes_;
  std::array<Position, max_nodes> positions_;
};

}  // namespace edgedsm::lrc

// Values as bytes, and back.
#pragma once

#include <cstring>

#include "base/failure.hpp"

namespace edgedsm {

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

template <class T>
ConstBytes bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return std::as_bytes(std::span(&value, 1));
}

/// Takes a value off the front of `bytes`, which need not be aligned.
template <class T>
T take(ConstBytes& bytes) {
  if (bytes.size() < sizeof(T)) fail("a message between nodes is cut short");
  T value;
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(T));
  bytes = bytes.subspan(sizeof(T));
  return value;
}

/// Copies `bytes` to the front of `room`, which then starts behind them.
inline void put(Bytes& room, ConstBytes bytes) {
  invariant(bytes.size() <= room.size(), "a message fits its buffer");
  if (!bytes.empty()) std::memcpy(room.data(), bytes.data(), bytes.size());
  room = room.subspan(bytes.size());
}

}  // namespace edgedsm

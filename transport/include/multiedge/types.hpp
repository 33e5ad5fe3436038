// The vocabulary of MultiEdge: nodes, addresses, flags, handles and statuses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

namespace multiedge {

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

inline constexpr std::size_t max_nodes = 256;
inline constexpr std::size_t max_links = 32;
inline constexpr std::size_t max_regions = 64;
inline constexpr std::size_t max_handlers = 128;
/// The most that a handler message or a lock grant carries, at any MTU.
inline constexpr std::size_t max_message_bytes = 80 * 1024;

enum class NodeId : std::uint16_t {};
constexpr std::size_t index(NodeId node) { return static_cast<std::size_t>(node); }
constexpr NodeId node_id(std::size_t number) { return static_cast<NodeId>(number); }
/// Stands for every other node, in the handle of a write to all.
inline constexpr NodeId all_nodes{0xFFFF};

/// Chosen by the caller, below `max_regions`, so that peers agree without an exchange.
enum class RegionId : std::uint8_t { by_address = 255 };
/// Chosen by the caller, below `max_handlers`.
enum class HandlerId : std::uint8_t {};

/// A place in a peer's memory: a region and an offset, or a virtual address.
struct RemoteAddress {
  RegionId region;
  std::uint64_t offset;

  static constexpr RemoteAddress at(std::uint64_t address) {
    return {RegionId::by_address, address};
  }
  constexpr RemoteAddress operator+(std::uint64_t bytes) const { return {region, offset + bytes}; }
};

enum class Flags : std::uint8_t {
  none = 0,
  /// Performed only after every earlier operation to that peer.
  backward_fence = 1,
  /// Every later operation to that peer is performed after this one.
  forward_fence = 2,
  both_fences = 3,
  /// The peer gets a notification once the whole write is performed.
  notify = 4,
  /// A write's source is copied before the call returns, and may then change.
  copy = 8,
  /// More operations follow: this one may wait for them, to share a frame, until an operation
  /// without this flag to any peer, `flush` or any wait.
  more = 16,
};
constexpr Flags operator|(Flags a, Flags b) {
  return static_cast<Flags>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr bool has(Flags set, Flags wanted) {
  return (static_cast<unsigned>(set) & static_cast<unsigned>(wanted)) != 0;
}

/// The statistics split payload bytes by the tag, below `tags`, that their operation's flags carry.
inline constexpr std::size_t tags = 8;
/// What a node sends in answer to reads and atomics is counted under this one.
inline constexpr std::size_t results_tag = tags - 1;
constexpr Flags tagged(std::size_t tag) { return static_cast<Flags>(tag << 5); }
constexpr std::size_t tag_of(Flags flags) { return static_cast<std::size_t>(flags) >> 5; }

enum class Status : std::uint8_t {
  ok,
  pending,
  bad_address,
  bad_argument,
  no_handler,
  out_of_memory,
  peer_lost,
  closed,
};
std::string_view describe(Status status);

/// Names an issued operation. A plain value: it may be copied, kept or dropped.
struct Handle {
  NodeId peer{};
  /// Anything but `ok` if the operation was refused when issued.
  Status refusal = Status::ok;
  /// Zero names no operation, and is always complete.
  std::uint64_t operation = 0;
};

/// One piece of a scatter write.
struct Piece {
  std::uint32_t offset;  ///< from the start of both the source and the target
  std::uint32_t bytes;
};

/// A queue lock. It needs no creation: it starts out free, with its token at its manager.
struct LockId {
  NodeId manager;
  std::uint64_t key;
};

/// A borrowed `bool()` callable, so that waiting allocates nothing.
class Predicate {
 public:
  template <class F>
    requires(!std::is_same_v<F, Predicate> && std::is_invocable_r_v<bool, const F&>)
  Predicate(const F& callable)
      : callable_(&callable),
        call_([](const void* f) -> bool { return (*static_cast<const F*>(f))(); }) {}
  bool operator()() const { return call_(callable_); }

 private:
  const void* callable_;
  bool (*call_)(const void*);
};

}  // namespace multiedge

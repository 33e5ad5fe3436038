// The frame format. docs/wire-format.md describes it for readers of captures.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "multiedge/types.hpp"

namespace multiedge {
/// The unit in which memory can be mapped, and at which payloads may be cut for that.
inline constexpr std::size_t page_bytes = 4096;
}  // namespace multiedge

namespace multiedge::wire {

static_assert(std::endian::native == std::endian::little, "the structs below are the wire layout");

inline constexpr std::uint16_t ether_type = 0x88B5;
inline constexpr std::uint16_t magic = 0x454D;  // "ME"
inline constexpr std::uint16_t version = 1;
/// The range of the `frame-bytes` setting. Sizes count from the first byte of the `Header`.
inline constexpr std::size_t min_frame_limit = 576;
inline constexpr std::size_t max_frame_bytes = 9000;
/// How far a sender may run ahead of the oldest frame that has not been performed.
inline constexpr std::size_t max_window_frames = 1024;
/// A run is a series of frames for one node that the kernel takes as one packet. Linux cuts a
/// packet into at most 64 frames, and devices take up to 64 KiB, which includes some headers.
inline constexpr std::size_t max_run_frames = 64;
inline constexpr std::size_t max_run_bytes = 65280;
inline constexpr std::size_t max_read_bytes = std::size_t{1} << 20;

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}
template <class T>
ConstBytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}
/// `memcpy` that takes an empty span, and returns the end of the copy.
inline std::byte* put(std::byte* to, ConstBytes from) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
  return to + from.size();
}

/// Requests and replies are two lanes, each with its own sequence numbers and window.
/// A multicast frame belongs to no connection, and holds one part of a write to all.
enum class Kind : std::uint8_t { request, reply, report, multicast };
inline constexpr std::size_t lanes = 2;
constexpr std::size_t lane_of(Kind kind) { return static_cast<std::size_t>(kind); }

/// Bits of `Header::asks`.
enum Ask : std::uint8_t {
  ack_on_arrival = 1,
  ack_when_performed = 2,  ///< in a report: when request frame `sequence` is
  answer_on_this_link = 4,
  inner_fence = 8,  ///< finish each record of this frame before the next
};

struct Header {
  std::uint16_t magic = wire::magic;
  std::uint16_t version = wire::version;
  std::uint32_t checksum = 0;  ///< CRC32C of every later byte of the frame
  std::uint32_t token = 0;
  std::uint16_t length = 0;  ///< header included
  std::uint8_t source = 0;
  std::uint8_t link = 0;
  std::uint32_t link_sequence = 0;
  std::uint32_t sequence = 0;
  /// For each lane, the peer's first frame that has not been performed.
  std::array<std::uint32_t, lanes> performed{};
  /// The frame waits until all frames before `sequence - fence_distance` have been performed.
  std::uint16_t fence_distance = 0;
  Kind kind = Kind::request;
  std::uint8_t asks = 0;
};
static_assert(sizeof(Header) == 36);

enum class Verb : std::uint8_t {
  // In request frames.
  write,
  write_scatter,
  write_masked,
  notify,
  read,
  fetch_add,
  swap,
  compare_swap,
  message,
  lock_request,
  lock_pass,
  sample,
  // In reply frames.
  result,
  failure,
  lock_forward,
  lock_first_grant,
  // In request frames, for writes to all. A part may also be in a multicast frame.
  part,
  parts_query,
  parts_report,
  parts_notify,
};

/// A request or reply frame is a run of records: this, and then `bytes` of payload.
struct Record {
  Verb verb = Verb::write;
  std::uint8_t subject = 0;  ///< a region, handler, node or status, by the verb
  std::uint16_t bytes = 0;
  std::uint32_t operation = 0;
  std::uint64_t offset = 0;
};
static_assert(sizeof(Record) == 16);

// Payloads of fixed size.
struct Notify {
  std::uint64_t bytes;    ///< what the notification reports
  std::uint64_t reached;  ///< how far the write went, which decides whether it failed
};
struct Read {
  std::uint64_t bytes;
  std::uint64_t position;  ///< of this part, in the whole read
};
struct Atomic {
  std::uint64_t value;
  std::uint64_t expected;
};

/// A node numbers the parts of all its writes to all, and may send this many beyond the first that
/// another node lacks.
inline constexpr std::size_t max_window_parts = 256;
/// Goes before a part's bytes.
struct PartHead {
  enum Mark : std::uint8_t {
    asks = 1,      ///< report once this part and all before it have arrived
    notifies = 2,  ///< it ends a write with a notification
    relayed = 4,   ///< pass it on down the tree
    ends_write = 8,
  };
  std::uint64_t write_bytes;  ///< of the whole write
  std::uint32_t number;
  std::uint8_t origin;
  std::uint8_t marks;
  std::uint16_t zero = 0;
};
/// What a node knows of the parts from the node that it tells.
struct PartsReport {
  enum class Finding : std::uint8_t {
    none,       ///< nobody has asked
    undecided,  ///< the missing parts may yet be waiting in a ring
    lost,       ///< those before `end` that have not arrived will not
  };
  std::uint32_t base;  ///< the first part that has not arrived
  std::uint32_t end;
  Finding finding;
  std::uint8_t status;  ///< of the write that has the part before `base`
  std::uint8_t has_heard_multicast;
  std::array<std::uint8_t, 5> zero{};
  std::array<std::uint64_t, max_window_parts / 64> arrived{};  ///< bit i: part `base + i`
};
struct PartsNotify {
  std::uint64_t bytes;
  std::uint64_t origin;
};

/// A masked write is a run of mask words, each followed by its block unless it is zero.
inline constexpr std::size_t mask_block_bytes = 64;
/// A scatter write is a run of `Piece`s, each followed by its bytes.
static_assert(sizeof(Piece) == 8);

/// The `offset` of a message's record: where this part goes, and the size of the whole.
struct MessagePart {
  std::uint32_t position;
  std::uint32_t total;
};

/// Walks the records of a body that `decode` has accepted.
class Records {
 public:
  explicit Records(ConstBytes body) : rest_(body) {}
  bool next(Record& record, ConstBytes& payload) {
    if (rest_.empty()) return false;
    record = load<Record>(rest_.data());
    payload = rest_.subspan(sizeof record, record.bytes);
    rest_ = rest_.subspan(sizeof record + record.bytes);
    return true;
  }

 private:
  ConstBytes rest_;
};

/// The body of a report frame: all that its sender knows of the frames sent to it.
struct Report {
  struct Link {
    std::uint32_t seen;     ///< one past the highest link sequence number that has arrived
    std::uint32_t settled;  ///< frames before this one have arrived or are lost
  };
  struct Lane {
    std::uint32_t base = 0;  ///< frames before this one have arrived
    std::uint8_t words = 0;
    std::array<std::uint64_t, max_window_frames / 64> arrived;  ///< bit i: frame `base + i`
  };

  std::uint32_t drained = 0;  ///< bit i: link i has lately had no frames waiting to be taken
  std::uint8_t links = 0;
  std::array<Link, max_links> link;
  std::array<Lane, lanes> lane;

  std::size_t encoded_bytes() const;
  void encode(std::byte* to) const;
  /// Bytes after the report are padding.
  [[nodiscard]] bool decode(ConstBytes body);
};

struct Frame {
  Header header;
  ConstBytes body;

  bool has_inner_fence() const { return (header.asks & inner_fence) != 0; }
};

/// The header of anything that claims to be a frame of this version. Nothing else is checked.
std::optional<Header> peek(ConstBytes bytes);
/// A frame needs no checksum on a link that authenticates it.
enum class Checksum : std::uint8_t { crc32c, none };
/// The frame, if its length and checksum are right and its records are well formed.
std::optional<Frame> decode(ConstBytes bytes, Checksum checksum = Checksum::crc32c);
/// Fills in the length and checksum of the frame that is `header`, `body` and then `tail`.
void seal(Header& header, ConstBytes body, ConstBytes tail, Checksum checksum = Checksum::crc32c);
/// Zeros, to pad a frame with.
ConstBytes padding(std::size_t bytes);

/// How far past the record's offset a scatter or masked write reaches; nothing if malformed.
std::optional<std::uint64_t> scatter_reach(ConstBytes payload);
std::optional<std::uint64_t> masked_reach(ConstBytes payload);

}  // namespace multiedge::wire

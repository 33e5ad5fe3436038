// The frames that wait for one link, from all connections.
#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "core/pool.hpp"
#include "wire/format.hpp"

namespace multiedge {

/// A frame on its way to a link, not yet sealed.
///
/// A data frame's first transmission borrows its bytes. That is safe because it can neither be
/// acknowledged nor be found lost before it has left the outbox. Any other frame owns its bytes.
struct Outgoing {
  Outgoing* next = nullptr;
  NodeId to{};
  std::uint16_t owned_bytes = 0;
  /// Zeros that follow it, so that it is as long as the other frames of its run.
  std::uint16_t padding_bytes = 0;
  bool run_goes_on = false;  ///< the next frame is in the same run
  wire::Header header;
  ConstBytes body;
  ConstBytes tail;

  static Outgoing& make(Pool& pool, std::size_t owned_bytes);
  /// One that borrows its bytes. About `expected` are being made.
  static Outgoing& make_borrowing(Pool::Batch& blocks, std::size_t expected) {
    return *new (blocks.allocate(sizeof(Outgoing), expected)) Outgoing;
  }
  std::byte* owned() { return reinterpret_cast<std::byte*>(this + 1); }
  std::size_t bytes() const { return sizeof header + body.size() + tail.size(); }
};

/// First in, first out, which is what lets a gap in a link's numbers mean loss. Any thread may
/// push; one at a time may peek and pop.
class Outbox {
 public:
  /// A place in the queue.
  using Ticket = std::uint64_t;

  /// Appends `count` frames, which are chained from `first` to `last`. Returns the last one's
  /// place.
  Ticket push(Outgoing& first, Outgoing& last, std::size_t count);
  std::size_t peek(std::span<Outgoing*> oldest);
  void pop(Pool& pool, std::size_t count);

  std::size_t size() const {
    const Ticket departed = departed_.load();
    return pushed_.load() - departed;
  }
  bool has_departed(Ticket ticket) const { return ticket <= departed_.load(); }

 private:
  std::mutex mutex_;
  Outgoing* oldest_ = nullptr;
  Outgoing* newest_ = nullptr;
  std::atomic<Ticket> pushed_ = 0;
  std::atomic<Ticket> departed_ = 0;
};

}  // namespace multiedge

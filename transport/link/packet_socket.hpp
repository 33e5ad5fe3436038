// A packet socket and its PACKET_MMAP rings.
//
// The rings are TPACKET_V2, since V3 keeps frames back until a block is full or times out.
#pragma once

#include <linux/if_packet.h>

#include <atomic>
#include <optional>

#include "link/batches.hpp"

namespace multiedge {

/// Slots of one size, in blocks that no slot straddles.
class Ring {
 public:
  /// What the kernel puts before a received packet, and the packet's Ethernet header.
  static constexpr std::size_t slot_head_bytes = 96;

  Ring() = default;
  Ring(std::size_t packet_bytes, std::size_t slots);

  void create(int socket, int option, const std::string& failure) const;
  void place(std::byte* start);
  std::size_t slots() const { return slots_.size(); }
  std::size_t bytes() const { return std::size_t{request_.tp_block_size} * request_.tp_block_nr; }

  /// The slot that is `ahead` of the current one, by at most a lap.
  tpacket2_hdr& slot(std::size_t ahead) const { return *slots_[wrapped(head_ + ahead)]; }
  void advance(std::size_t count) { head_ = wrapped(head_ + count); }

 private:
  std::size_t wrapped(std::size_t at) const { return at < slots() ? at : at - slots(); }

  tpacket_req request_{};
  std::vector<tpacket2_hdr*> slots_;
  std::size_t head_ = 0;
};

class PacketSocket {
 public:
  struct Plan {
    /// Whether each packet comes after an `OffloadHeader`.
    bool offloads = false;
    /// Either may have no slots.
    Ring rx;
    Ring tx;
  };

  /// It receives nothing until it is bound.
  PacketSocket(const LinkOptions& options, Plan plan);

  int get() const { return socket_.get(); }
  std::size_t receive_slots() const { return rx_.slots(); }

  /// The packet that waits `ahead` of the oldest one, or null.
  const tpacket2_hdr* waiting(std::size_t ahead) const {
    if (ahead >= rx_.slots()) return nullptr;
    const tpacket2_hdr& slot = rx_.slot(ahead);
    return (status_of(slot) & TP_STATUS_USER) != 0 ? &slot : nullptr;
  }
  /// Adds the frames of a waiting packet.
  void unpack(const tpacket2_hdr& slot, ReceivedFrames& frames);
  void release(std::size_t slots);
  std::uint64_t drops();

  /// Adds a packet of `head` and the frames to those that `send` will offer the kernel.
  void add(ConstBytes head, std::span<const Link::Frame> frames);
  /// What it returns counts packets.
  Link::Sent send();

 private:
  // Acquire: pairs with the barrier after which the kernel hands a slot over.
  static std::uint32_t status_of(const tpacket2_hdr& slot) {
    return __atomic_load_n(&slot.tp_status, __ATOMIC_ACQUIRE);
  }
  Link::Sent send_from_ring();

  Descriptor socket_;
  const bool offloads_;
  std::optional<Mapping> rings_;
  Ring rx_;
  Ring tx_;
  std::size_t filled_slots_ = 0;
  bool tx_ring_is_full_ = false;
  SendBatch gathered_;
  std::atomic<std::uint64_t> drops_ = 0;
};

}  // namespace multiedge

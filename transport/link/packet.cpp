// Raw Ethernet frames through PACKET_MMAP rings.
//
// The rings are TPACKET_V2, since V3 keeps frames back until a block is full or times out.
#include <linux/if_packet.h>

#include <algorithm>

#include "link/batches.hpp"
#include "link/interface.hpp"
#include "link/raw_socket.hpp"
#include "wire/format.hpp"

namespace multiedge {
namespace {

constexpr std::size_t largest_block_bytes = 128 * 1024;
/// What the kernel puts before a received frame, and the Ethernet header.
constexpr std::size_t slot_head_bytes = 96;
/// Where the kernel expects a frame in a transmit slot.
constexpr std::size_t tx_frame_offset = TPACKET2_HDRLEN - sizeof(sockaddr_ll);

/// Slots of one size, in blocks that no slot straddles.
class Ring {
 public:
  Ring() = default;
  Ring(std::size_t frame_bytes, std::size_t slots) {
    const std::size_t slot_bytes = (slot_head_bytes + frame_bytes + 63) / 64 * 64;
    // A block is whole pages of the kernel's, which may be of 16 or 64 KiB.
    const std::size_t block_bytes = std::clamp<std::size_t>(std::bit_ceil(slots * slot_bytes),
                                                            getpagesize(), largest_block_bytes);
    per_block_ = block_bytes / slot_bytes;
    const std::size_t blocks = std::max<std::size_t>(slots / per_block_, 1);
    request_ = {static_cast<unsigned>(block_bytes), static_cast<unsigned>(blocks),
                static_cast<unsigned>(slot_bytes), static_cast<unsigned>(blocks * per_block_)};
  }

  void create(int socket, int option, const std::string& failure) const {
    if (slots() != 0) {
      checked(setsockopt(socket, SOL_PACKET, option, &request_, sizeof request_), failure);
    }
  }
  void place(std::byte* start) { start_ = start; }
  std::size_t slots() const { return request_.tp_frame_nr; }
  std::size_t bytes() const { return std::size_t{request_.tp_block_size} * request_.tp_block_nr; }

  /// The slot that is `ahead` of the current one.
  tpacket2_hdr& slot(std::size_t ahead) const {
    const std::size_t at = (head_ + ahead) % slots();
    return *reinterpret_cast<tpacket2_hdr*>(start_ + at / per_block_ * request_.tp_block_size +
                                            at % per_block_ * request_.tp_frame_size);
  }
  void advance(std::size_t count) { head_ = (head_ + count) % slots(); }

 private:
  tpacket_req request_{};
  std::size_t per_block_ = 1;
  std::byte* start_ = nullptr;
  std::size_t head_ = 0;
};

// Acquire: pairs with the barrier after which the kernel hands a slot over.
std::uint32_t status_of(const tpacket2_hdr& slot) {
  return __atomic_load_n(&slot.tp_status, __ATOMIC_ACQUIRE);
}
// Release: this side is done with the slot's bytes before the kernel may see the new status.
void hand_over(tpacket2_hdr& slot, std::uint32_t status) {
  __atomic_store_n(&slot.tp_status, status, __ATOMIC_RELEASE);
}

class PacketLink final : public EthernetLink {
 public:
  explicit PacketLink(const LinkOptions& options)
      : EthernetLink("packet", options.nic),
        // It receives nothing until the rings are in place and it is bound.
        socket_(open_raw_socket(options.raw_helper)) {
    const int fd = socket_.get();
    facts_.descriptor = fd;
    grow_buffer(fd, SO_SNDBUF, options.rx_ring_bytes);
    if (options.page_aligned_byte != 0) {
      // The pages of a ring cannot be moved, so frames come through the socket's buffer.
      staging_.emplace(sizeof(EthernetHeader), options.page_aligned_byte);
      facts_.capacity_frames =
          frames_in_buffer(grow_buffer(fd, SO_RCVBUF, options.rx_ring_bytes), facts_.frame_bytes);
    } else {
      open_rings(options);
      facts_.capacity_frames = rx_.slots();
    }
    checked(check() ? 0 : -1, "cannot bind a packet socket to " + options.nic);
  }

  Sent send(std::span<const Frame> frames) override {
    if (tx_.slots() != 0) return send_through_ring(frames);
    for (const Frame& frame : frames) outgoing_.add({}, header_to(frame.to), frame);
    return outgoing_.send(socket_.get());
  }

  Received receive() override {
    if (staging_) return staging_->receive(socket_.get());
    const std::size_t most = std::min(batch_frames, rx_.slots());
    std::size_t count = 0;
    for (; count < most; ++count) {
      const tpacket2_hdr& slot = rx_.slot(count);
      if ((status_of(slot) & TP_STATUS_USER) == 0) break;
      // The headers' lines are asked for together, and not one after the other.
      for (const int line : {1, 2})
        __builtin_prefetch(reinterpret_cast<const char*>(&slot) + 64 * line);
      // A frame too long for its slot is cut short, and then fails its length check.
      const ConstBytes whole(reinterpret_cast<const std::byte*>(&slot) + slot.tp_mac,
                             slot.tp_snaplen);
      frames_[count] = whole.subspan(std::min(sizeof(EthernetHeader), whole.size()));
    }
    return {std::span(frames_).first(count), count < most};
  }

  void release(std::size_t frames) override {
    if (staging_) return staging_->release(frames);
    for (std::size_t i = 0; i < frames; ++i) hand_over(rx_.slot(i), TP_STATUS_KERNEL);
    rx_.advance(frames);
  }

  bool check() override { return attach(wire::ether_type); }

  std::uint64_t kernel_drops() override {
    tpacket_stats since_last{};
    socklen_t size = sizeof since_last;
    getsockopt(socket_.get(), SOL_PACKET, PACKET_STATISTICS, &since_last, &size);
    return drops_ += since_last.tp_drops;
  }

 private:
  void open_rings(const LinkOptions& options) {
    const int fd = socket_.get();
    const std::string failure = "cannot set up the rings of " + options.nic;
    const int version = TPACKET_V2;
    checked(setsockopt(fd, SOL_PACKET, PACKET_VERSION, &version, sizeof version), failure);
    // Slots beyond these would only spread the frames over more of the cache.
    const std::size_t most_slots =
        2 * (options.senders * widest_link_window(facts_.frame_bytes) + batch_frames);
    const std::size_t slots = options.rx_ring_bytes / (facts_.frame_bytes + 4 * slot_head_bytes);
    rx_ = Ring(facts_.frame_bytes, std::min(slots, most_slots));
    if (options.copy_on_send) tx_ = Ring(facts_.frame_bytes, options.tx_ring_frames);
    rx_.create(fd, PACKET_RX_RING, failure);
    tx_.create(fd, PACKET_TX_RING, failure);
    rings_.emplace(rx_.bytes() + tx_.bytes(), failure, fd);
    rx_.place(rings_->data());
    tx_.place(rings_->data() + rx_.bytes());
  }

  Sent send_through_ring(std::span<const Frame> frames) {
    constexpr std::uint32_t busy = TP_STATUS_SEND_REQUEST | TP_STATUS_SENDING;
    std::size_t filled = 0;
    for (; filled < std::min(frames.size(), tx_.slots()); ++filled) {
      tpacket2_hdr& slot = tx_.slot(filled);
      if ((status_of(slot) & busy) != 0) break;
      const Frame& frame = frames[filled];
      slot.tp_len = static_cast<std::uint32_t>(flatten(
          reinterpret_cast<std::byte*>(&slot) + tx_frame_offset, header_to(frame.to), frame));
      hand_over(slot, TP_STATUS_SEND_REQUEST);
    }
    if (filled == 0) return {0, Obstacle::buffer_full};
    const bool failed = ::send(socket_.get(), nullptr, 0, MSG_DONTWAIT) < 0;
    const Obstacle obstacle = failed ? obstacle_of(errno) : Obstacle::buffer_full;

    // The kernel stops at the first slot that it cannot send, and starts there next time. Taking
    // back the rest leaves nothing behind in the ring to block it, or to be forgotten at the end.
    constexpr std::uint32_t unsent = TP_STATUS_SEND_REQUEST | TP_STATUS_WRONG_FORMAT;
    std::size_t sent = 0;
    while (sent < filled && (status_of(tx_.slot(sent)) & unsent) == 0) ++sent;
    for (std::size_t i = sent; i < filled; ++i) hand_over(tx_.slot(i), TP_STATUS_AVAILABLE);
    tx_.advance(sent);
    return {sent, sent == filled ? Obstacle::none : obstacle};
  }

  Descriptor socket_;
  std::optional<Mapping> rings_;
  Ring rx_;
  Ring tx_;
  std::optional<ReceiveBatch> staging_;
  SendBatch outgoing_;
  std::array<ConstBytes, batch_frames> frames_{};
  std::atomic<std::uint64_t> drops_ = 0;
};

}  // namespace

std::unique_ptr<Link> open_packet_link(const LinkOptions& options) {
  return std::make_unique<PacketLink>(options);
}

}  // namespace multiedge

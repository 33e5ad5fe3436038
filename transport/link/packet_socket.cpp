#include "link/packet_socket.hpp"

#include <algorithm>

#include "link/causality.hpp"
#include "link/raw_socket.hpp"
#include "link/run_headers.hpp"

namespace multiedge {
namespace {

constexpr std::size_t largest_block_bytes = 128 * 1024;
/// Where the kernel expects a packet in a transmit slot.
constexpr std::size_t tx_packet_offset = TPACKET2_HDRLEN - sizeof(sockaddr_ll);

// Release: this side is done with the slot's bytes before the kernel may see the new status.
void hand_over(tpacket2_hdr& slot, std::uint32_t status) {
  __atomic_store_n(&slot.tp_status, status, __ATOMIC_RELEASE);
}

}  // namespace

Ring::Ring(std::size_t packet_bytes, std::size_t slots) {
  const std::size_t slot_bytes = (slot_head_bytes + packet_bytes + 63) / 64 * 64;
  // A block is whole pages of the kernel's, which may be of 16 or 64 KiB.
  const std::size_t block_bytes = std::clamp<std::size_t>(std::bit_ceil(slots * slot_bytes),
                                                          getpagesize(), largest_block_bytes);
  const std::size_t per_block = block_bytes / slot_bytes;
  const std::size_t blocks = std::max<std::size_t>(slots / per_block, 1);
  slots_.resize(blocks * per_block);
  request_ = {static_cast<unsigned>(block_bytes), static_cast<unsigned>(blocks),
              static_cast<unsigned>(slot_bytes), static_cast<unsigned>(slots_.size())};
}

void Ring::create(int socket, int option, const std::string& failure) const {
  if (slots() != 0) set_option(socket, SOL_PACKET, option, request_, failure);
}

void Ring::place(std::byte* start) {
  for (std::size_t at = 0; at < slots(); ++at) {
    const std::size_t per_block = slots() / request_.tp_block_nr;
    slots_[at] = reinterpret_cast<tpacket2_hdr*>(start + at / per_block * request_.tp_block_size +
                                                 at % per_block * request_.tp_frame_size);
  }
}

PacketSocket::PacketSocket(const LinkOptions& options, Plan plan)
    : socket_(open_raw_socket(options.raw_helper)),
      offloads_(plan.offloads),
      rx_(std::move(plan.rx)),
      tx_(std::move(plan.tx)) {
  const std::string failure = "cannot set up the rings of " + options.nic;
  grow_buffer(get(), SO_SNDBUF, options.rx_ring_bytes);
  if (offloads_) set_option(get(), SOL_PACKET, PACKET_VNET_HDR, 1, failure);
  if (rx_.bytes() + tx_.bytes() == 0) return;
  set_option(get(), SOL_PACKET, PACKET_VERSION, int{TPACKET_V2}, failure);
  rx_.create(get(), PACKET_RX_RING, failure);
  tx_.create(get(), PACKET_TX_RING, failure);
  rings_.emplace(rx_.bytes() + tx_.bytes(), failure, get());
  rx_.place(rings_->data());
  tx_.place(rings_->data() + rx_.bytes());
}

void PacketSocket::unpack(const tpacket2_hdr& slot, ReceivedFrames& frames) {
  const auto* start = reinterpret_cast<const std::byte*>(&slot);
  // The headers' lines are asked for together, and not one after the other.
  for (const int line : {1, 2}) __builtin_prefetch(start + 64 * line);
  const std::size_t header_bytes = sizeof(EthernetHeader) + (offloads_ ? ip_and_udp_bytes : 0);
  ConstBytes packet(start + slot.tp_mac, slot.tp_snaplen);
  packet = packet.subspan(std::min(header_bytes, packet.size()));
  const auto offload = offloads_
                           ? wire::load<OffloadHeader>(start + slot.tp_mac - sizeof(OffloadHeader))
                           : OffloadHeader();
  const std::size_t frame_bytes = offload.frame_bytes;
  // A single frame that is too long for its slot is cut short, and then fails its length check.
  if (offload.run_type != OffloadHeader::udp_run || frame_bytes == 0) return frames.add(packet, 0);
  if (slot.tp_snaplen < slot.tp_len) {
    const std::size_t kept = packet.size() / frame_bytes;
    drops_ += (slot.tp_len - header_bytes + frame_bytes - 1) / frame_bytes - kept;
    packet = packet.first(kept * frame_bytes);
  }
  if (!packet.empty()) frames.add(packet, frame_bytes);
}

void PacketSocket::release(std::size_t slots) {
  for (std::size_t i = 0; i < slots; ++i) hand_over(rx_.slot(i), TP_STATUS_KERNEL);
  rx_.advance(slots);
}

std::uint64_t PacketSocket::drops() {
  tpacket_stats since_last{};
  socklen_t size = sizeof since_last;
  getsockopt(get(), SOL_PACKET, PACKET_STATISTICS, &since_last, &size);
  return drops_ += since_last.tp_drops;
}

void PacketSocket::add(ConstBytes head, std::span<const Link::Frame> frames) {
  if (tx_.slots() == 0) {
    gathered_.begin({});
    gathered_.add(head);
    for (const Link::Frame& frame : frames) gathered_.add(frame);
    return;
  }
  constexpr std::uint32_t busy = TP_STATUS_SEND_REQUEST | TP_STATUS_SENDING;
  tpacket2_hdr& slot = tx_.slot(filled_slots_);
  tx_ring_is_full_ = tx_ring_is_full_ || (status_of(slot) & busy) != 0;
  if (tx_ring_is_full_) return;
  std::byte* const start = reinterpret_cast<std::byte*>(&slot) + tx_packet_offset;
  std::byte* end = wire::put(start, head);
  for (const Link::Frame& frame : frames) end += flatten(end, {}, frame);
  slot.tp_len = static_cast<std::uint32_t>(end - start);
  hand_over(slot, TP_STATUS_SEND_REQUEST);
  ++filled_slots_;
}

Link::Sent PacketSocket::send() {
  return tx_.slots() == 0 ? gathered_.send(get()) : send_from_ring();
}

Link::Sent PacketSocket::send_from_ring() {
  using Obstacle = Link::Obstacle;
  const std::size_t filled = std::exchange(filled_slots_, 0);
  tx_ring_is_full_ = false;
  if (filled == 0) return {0, Obstacle::buffer_full};
  before_frames_leave();
  const bool failed = ::send(get(), nullptr, 0, MSG_DONTWAIT) < 0;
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

}  // namespace multiedge

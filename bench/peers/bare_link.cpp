#include "peers/bare_link.hpp"

#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

namespace bench {
namespace {

using edgedsm::command::checked;

/// The second of IEEE's two experimental types. MultiEdge has the first.
constexpr std::uint16_t ether_type = 0x88B6;
constexpr std::size_t transmit_offset = TPACKET2_HDRLEN - sizeof(sockaddr_ll);
constexpr std::size_t slot_overhead = 128;

template <class Value>
void set_option(int socket, int level, int name, const Value& value) {
  checked(::setsockopt(socket, level, name, &value, sizeof value), "cannot set up a packet socket");
}

std::atomic_ref<std::uint32_t> status_of(std::byte* slot) {
  return std::atomic_ref(reinterpret_cast<tpacket2_hdr*>(slot)->tp_status);
}

void check_send(long result) {
  if (result < 0 && errno != EAGAIN && errno != ENOBUFS) checked(result, "cannot send a frame");
}

}  // namespace

BareLink::BareLink(const std::string& interface, bool transmit_ring)
    : socket_(
          checked(::socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), "cannot open a packet socket")),
      transmit_slots_(transmit_ring ? 128 : 0) {
  const int socket = socket_.get();
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  checked(::ioctl(socket, SIOCGIFMTU, &request), "cannot find the interface");
  mtu_ = request.ifr_mtu;
  checked(::ioctl(socket, SIOCGIFHWADDR, &request), "cannot find the interface");
  std::memcpy(address_.data(), request.ifr_hwaddr.sa_data, address_.size());
  checked(::ioctl(socket, SIOCGIFINDEX, &request), "cannot find the interface");

  slot_bytes_ = std::bit_ceil(mtu_ + slot_overhead);
  const auto ring_of = [&](std::size_t slots) {
    constexpr unsigned slots_per_block = 4;
    const auto bytes = static_cast<unsigned>(slot_bytes_);
    const auto count = static_cast<unsigned>(slots);
    return tpacket_req{bytes * slots_per_block, count / slots_per_block, bytes, count};
  };
  set_option(socket, SOL_SOCKET, SO_SNDBUF, 4 << 20);
  set_option(socket, SOL_PACKET, PACKET_VERSION, int{TPACKET_V2});
  set_option(socket, SOL_PACKET, PACKET_RX_RING, ring_of(receive_slots));
  if (transmit_ring) set_option(socket, SOL_PACKET, PACKET_TX_RING, ring_of(transmit_slots_));
  const sockaddr_ll place{.sll_family = AF_PACKET,
                          .sll_protocol = htons(ether_type),
                          .sll_ifindex = request.ifr_ifindex};
  checked(::bind(socket, reinterpret_cast<const sockaddr*>(&place), sizeof place),
          "cannot bind a packet socket");

  const std::size_t bytes = (receive_slots + transmit_slots_) * slot_bytes_;
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, socket, 0);
  checked(start == MAP_FAILED ? -1 : 0, "cannot map the packet rings");
  rings_ = {static_cast<std::byte*>(start), bytes};
}

BareLink::~BareLink() { ::munmap(rings_.data(), rings_.size()); }

void BareLink::aim_at(const Mac& peer) {
  std::memcpy(header_.h_dest, peer.data(), peer.size());
  std::memcpy(header_.h_source, address_.data(), address_.size());
  header_.h_proto = htons(ether_type);
}

std::byte* BareLink::slot(std::size_t number) const { return &rings_[number * slot_bytes_]; }

std::size_t BareLink::send(std::span<const std::byte> payload, std::size_t count) {
  count = std::min(count, most_batch);
  return transmit_slots_ > 0 ? send_from_ring(payload, count) : send_gathering(payload, count);
}

std::size_t BareLink::send_from_ring(std::span<const std::byte> payload, std::size_t count) {
  std::size_t filled = 0;
  for (; filled < count; ++filled, ++sent_) {
    std::byte* next = slot(receive_slots + sent_ % transmit_slots_);
    // Both pair with the kernel's barriers around a slot's status.
    if (status_of(next).load(std::memory_order_acquire) != TP_STATUS_AVAILABLE) break;
    std::memcpy(next + transmit_offset, &header_, sizeof header_);
    std::memcpy(next + transmit_offset + sizeof header_, payload.data(), payload.size());
    reinterpret_cast<tpacket2_hdr*>(next)->tp_len = sizeof header_ + payload.size();
    status_of(next).store(TP_STATUS_SEND_REQUEST, std::memory_order_release);
  }
  check_send(::send(socket_.get(), nullptr, 0, MSG_DONTWAIT));
  return filled;
}

std::size_t BareLink::send_gathering(std::span<const std::byte> payload, std::size_t count) {
  if (count == 0) return 0;
  std::array<iovec, 2> pieces{
      {{&header_, sizeof header_}, {const_cast<std::byte*>(payload.data()), payload.size()}}};
  std::array<mmsghdr, most_batch> frames;
  std::fill_n(frames.begin(), count,
              mmsghdr{.msg_hdr = {.msg_iov = pieces.data(), .msg_iovlen = pieces.size()}});
  const int taken = ::sendmmsg(socket_.get(), frames.data(), count, MSG_DONTWAIT);
  check_send(taken);
  return std::max(taken, 0);
}

std::optional<std::size_t> BareLink::receive() {
  std::byte* next = slot(received_ % receive_slots);
  // Both pair with the kernel's barriers around a slot's status.
  if ((status_of(next).load(std::memory_order_acquire) & TP_STATUS_USER) == 0) return std::nullopt;
  const std::size_t bytes = reinterpret_cast<tpacket2_hdr*>(next)->tp_snaplen - sizeof(ethhdr);
  status_of(next).store(TP_STATUS_KERNEL, std::memory_order_release);
  ++received_;
  return bytes;
}

}  // namespace bench

// The headers that let a packet socket send a run, and the kernel hand it over whole.
//
// NICs and the kernel cut and join only TCP and UDP, so each frame of a run is a UDP datagram on
// the wire. It is still delivered by its MAC address, and the hosts need no IP addresses.
#pragma once

#include "link/interface.hpp"

namespace multiedge {

inline constexpr std::size_t ip_and_udp_bytes = 28;
/// With less, these headers could leave too little room for the longest report.
inline constexpr std::size_t least_mtu_for_runs = 640;

/// The kernel's `virtio_net_hdr`, whose own definition is not valid C++. It precedes each packet of
/// a socket with PACKET_VNET_HDR.
struct OffloadHeader {
  static constexpr std::uint8_t needs_checksum = 1;
  static constexpr std::uint8_t udp_run = 5;

  std::uint8_t flags = 0;
  std::uint8_t run_type = 0;
  std::uint16_t header_bytes = 0;
  std::uint16_t frame_bytes = 0;  ///< after the headers
  std::uint16_t checksum_start = 0;
  std::uint16_t checksum_offset = 0;
};

using RunHeaders =
    std::array<std::byte, sizeof(OffloadHeader) + sizeof(EthernetHeader) + ip_and_udp_bytes>;

/// What goes before the frames. Each `flow` has a source port of its own.
RunHeaders run_headers(LinkAddress from, LinkAddress to, std::size_t flow,
                       std::span<const Link::Frame> frames);
/// The address of a packet link that has this MAC address, and takes runs in that way.
LinkAddress address_for_runs(LinkAddress mac, Runs runs);

/// The kernel joins arriving datagrams only if a UDP socket with receive offload has their address
/// and port. This is such a socket, which receives nothing itself.
Descriptor ask_for_joined_runs();
/// Linux 6.2 was the first to pass runs of UDP through a packet socket.
bool kernel_has_packet_runs();

}  // namespace multiedge

#include "link/run_headers.hpp"

#include <fmt/core.h>
#include <linux/if_ether.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/utsname.h>

#include <charconv>

#include "link/socket_filter.h"

namespace multiedge {
namespace {

static_assert(sizeof(iphdr) + sizeof(udphdr) == ip_and_udp_bytes && sizeof(OffloadHeader) == 10);

constexpr std::uint32_t link_local_network = 0xA9FE0000;  // 169.254.0.0
constexpr std::uint16_t first_source_port = 49152;

/// The ones' complement sum of RFC 1071.
std::uint16_t sum_of(ConstBytes bytes) {
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < bytes.size(); at += 2) sum += wire::load<std::uint16_t>(&bytes[at]);
  sum = (sum & 0xFFFF) + (sum >> 16);
  return static_cast<std::uint16_t>(sum + (sum >> 16));
}

/// Stands for a NIC in the hashes by which switches and NICs spread flows.
std::uint16_t digest_of(LinkAddress address) {
  return sum_of(wire::bytes_of(address).first(mac_bytes));
}

}  // namespace

RunHeaders run_headers(LinkAddress from, LinkAddress to, std::size_t flow,
                       std::span<const Link::Frame> frames) {
  const std::size_t frame_bytes = frames.front().bytes();
  const std::size_t bytes = bytes_of_run(frames);
  iphdr ip{.ihl = sizeof(iphdr) / 4,
           .version = IPVERSION,
           .tot_len = htons(static_cast<std::uint16_t>(ip_and_udp_bytes + bytes)),
           .frag_off = htons(IP_DF),
           .ttl = 1,
           .protocol = IPPROTO_UDP,
           .saddr = htonl(link_local_network | digest_of(from)),
           .daddr = htonl(MULTIEDGE_RUN_GROUP)};
  ip.check = static_cast<std::uint16_t>(~sum_of(wire::bytes_of(ip)));

  udphdr udp{};
  udp.source = htons(static_cast<std::uint16_t>(first_source_port + digest_of(to) % 8192 + flow));
  udp.dest = htons(static_cast<std::uint16_t>(to >> mac_bytes * 8));
  udp.len = htons(static_cast<std::uint16_t>(sizeof udp + bytes));
  // Whoever cuts the run finishes each checksum, and expects to find the pseudo-header's sum.
  const std::array<std::uint32_t, 4> pseudo_header{ip.saddr, ip.daddr, htons(IPPROTO_UDP), udp.len};
  udp.check = sum_of(wire::bytes_of(pseudo_header));

  const OffloadHeader offload{.flags = OffloadHeader::needs_checksum,
                              .run_type = OffloadHeader::udp_run,
                              .header_bytes = sizeof(EthernetHeader) + ip_and_udp_bytes,
                              .frame_bytes = static_cast<std::uint16_t>(frame_bytes),
                              .checksum_start = sizeof(EthernetHeader) + sizeof ip,
                              .checksum_offset = offsetof(udphdr, check)};
  RunHeaders headers;
  std::byte* next = wire::put(headers.data(), wire::bytes_of(offload));
  next = wire::put(next, ethernet_header(from, to, ETH_P_IP));
  wire::put(wire::put(next, wire::bytes_of(ip)), wire::bytes_of(udp));
  return headers;
}

LinkAddress address_for_runs(LinkAddress mac, Runs runs) {
  return LinkAddress{MULTIEDGE_RUN_PORT + (runs == Runs::whole ? 0 : 1)} << mac_bytes * 8 | mac;
}

Descriptor ask_for_joined_runs() {
  const std::string failure = fmt::format(
      "cannot hold UDP port {}, for which the kernel joins runs (--runs off needs no port)",
      MULTIEDGE_RUN_PORT);
  Descriptor holder(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), failure);
  // Every link of every job on the host binds the same address.
  set_option(holder.get(), SOL_SOCKET, SO_REUSEADDR, 1, failure);
  set_option(holder.get(), IPPROTO_IP, IP_MULTICAST_ALL, 0, failure);
  set_option(holder.get(), SOL_UDP, UDP_GRO, 1, failure);
  const sockaddr_in group{.sin_family = AF_INET,
                          .sin_port = htons(MULTIEDGE_RUN_PORT),
                          .sin_addr = {htonl(MULTIEDGE_RUN_GROUP)}};
  checked(bind(holder.get(), reinterpret_cast<const sockaddr*>(&group), sizeof group), failure);
  return holder;
}

bool kernel_has_packet_runs() {
  utsname system{};
  uname(&system);
  std::pair<int, int> version;
  const char* end = std::end(system.release);
  const char* dot = std::from_chars(system.release, end, version.first).ptr;
  std::from_chars(dot + 1, end, version.second);
  return version >= std::pair(6, 2);
}

}  // namespace multiedge

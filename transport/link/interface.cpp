#include "link/interface.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "wire/format.hpp"

namespace multiedge {

EthernetHeader ethernet_header(LinkAddress from, LinkAddress to, std::uint16_t ether_type) {
  EthernetHeader header;
  std::byte* next = wire::put(header.data(), wire::bytes_of(to).first(mac_bytes));
  next = wire::put(next, wire::bytes_of(from).first(mac_bytes));
  wire::put(next, wire::bytes_of(htons(ether_type)));
  return header;
}

Interface::Interface(const std::string& name)
    : name_(name),
      socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot open a socket for " + name) {
  ifreq answer{};
  if (name.size() >= IFNAMSIZ || !ask(SIOCGIFFLAGS, answer)) {
    throw std::runtime_error("there is no interface named '" + name + "': check --nics");
  }
  if ((answer.ifr_flags & IFF_UP) == 0) {
    throw std::runtime_error(name + " is down: run 'ip link set " + name + " up'");
  }
}

bool Interface::ask(unsigned long question, ifreq& answer) const {
  name_.copy(answer.ifr_name, IFNAMSIZ - 1);
  return ioctl(socket_.get(), question, &answer) == 0;
}

std::optional<int> Interface::index() const {
  ifreq answer{};
  if (!ask(SIOCGIFFLAGS, answer) || (answer.ifr_flags & IFF_UP) == 0) return std::nullopt;
  return ask(SIOCGIFINDEX, answer) ? std::optional(answer.ifr_ifindex) : std::nullopt;
}

std::size_t Interface::mtu() const {
  ifreq answer{};
  checked(ask(SIOCGIFMTU, answer) ? 0 : -1, "cannot read the MTU of " + name_);
  return static_cast<std::size_t>(answer.ifr_mtu);
}

LinkAddress Interface::mac_address() const {
  ifreq answer{};
  if (!ask(SIOCGIFHWADDR, answer) || answer.ifr_hwaddr.sa_family != ARPHRD_ETHER) {
    throw std::runtime_error(name_ + " is not an Ethernet interface: use --link-type udp");
  }
  LinkAddress address = 0;
  std::memcpy(&address, answer.ifr_hwaddr.sa_data, mac_bytes);
  return address;
}

std::uint32_t Interface::ipv4_address() const {
  ifreq answer{};
  if (!ask(SIOCGIFADDR, answer)) {
    throw std::runtime_error(name_ + " has no IPv4 address, which a UDP link needs");
  }
  return std::bit_cast<sockaddr_in>(answer.ifr_addr).sin_addr.s_addr;
}

std::uint64_t Interface::ipv4_subnet() const {
  const std::uint32_t address = ipv4_address();
  ifreq answer{};
  checked(ask(SIOCGIFNETMASK, answer) ? 0 : -1, "cannot read the netmask of " + name_);
  const std::uint32_t mask = std::bit_cast<sockaddr_in>(answer.ifr_netmask).sin_addr.s_addr;
  return std::uint64_t{mask} << 32 | (address & mask);
}

bool Interface::has_carrier() const {
  ifreq answer{};
  return ask(SIOCGIFFLAGS, answer) && (answer.ifr_flags & IFF_RUNNING) != 0;
}

bool Interface::is_bond() const {
  ifreq answer{};
  return ask(SIOCGIFFLAGS, answer) && (answer.ifr_flags & IFF_MASTER) != 0;
}

std::optional<double> Interface::megabits_per_second() const {
  ethtool_cmd settings{.cmd = ETHTOOL_GSET};
  ifreq request{};
  request.ifr_data = reinterpret_cast<char*>(&settings);
  if (!ask(SIOCETHTOOL, request)) return std::nullopt;
  const std::uint32_t speed = ethtool_cmd_speed(&settings);
  if (speed == 0 || speed == static_cast<std::uint32_t>(SPEED_UNKNOWN)) return std::nullopt;
  return speed;
}

std::optional<unsigned> Interface::numa_node() const {
  const std::string path = "/sys/class/net/" + name_ + "/device/numa_node";
  const int opened = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (opened < 0) return std::nullopt;
  const Descriptor file(opened, path);
  std::array<char, 16> text{};
  const auto bytes = std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0);
  unsigned node = 0;  // the file holds -1 on a host with one node
  const bool known = std::from_chars(text.data(), text.data() + bytes, node).ec == std::errc();
  return known ? std::optional(node) : std::nullopt;
}

EthernetLink::EthernetLink(std::string_view type, const std::string& nic) : interface_(nic) {
  facts_.type = type;
  facts_.address = interface_.mac_address();
  facts_.frame_bytes = std::min(interface_.mtu(), wire::max_frame_bytes);
  facts_.overhead_bytes = sizeof(EthernetHeader);
}

void EthernetLink::connect(std::span<const LinkAddress> nodes) {
  std::ranges::copy(nodes, addresses_.begin());
}

void clear_error(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
}

bool EthernetLink::attach(int socket, std::uint16_t protocol) const {
  clear_error(socket);
  const auto index = interface_.index();
  if (!index) return false;
  // Binding again to the same device changes nothing.
  const sockaddr_ll address{
      .sll_family = AF_PACKET, .sll_protocol = htons(protocol), .sll_ifindex = *index};
  return bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace multiedge

// A network interface, by name.
#pragma once

#include <net/if.h>

#include <atomic>
#include <optional>

#include "link/link.hpp"
#include "link/system.hpp"

namespace multiedge {

inline constexpr std::size_t mac_bytes = 6;
using EthernetHeader = std::array<std::byte, 14>;
EthernetHeader ethernet_header(LinkAddress from, LinkAddress to, std::uint16_t ether_type);
/// A packet link's address without its port.
constexpr LinkAddress mac_of(LinkAddress address) { return address << 16 >> 16; }

/// Set-up calls throw with the cause and the cure.
class Interface {
 public:
  /// The interface must exist and be up.
  explicit Interface(const std::string& name);

  const std::string& name() const { return name_; }
  /// Its index now, or nothing while it is missing or down. This one neither throws nor allocates.
  std::optional<int> index() const;
  std::size_t mtu() const;
  LinkAddress mac_address() const;
  /// In network byte order.
  std::uint32_t ipv4_address() const;
  /// The same number for all interfaces whose addresses are in one subnet.
  std::uint64_t ipv4_subnet() const;
  bool has_carrier() const;
  bool is_bond() const;
  /// As the driver reports it.
  std::optional<double> megabits_per_second() const;
  /// The operating system's number of the NUMA node that the device is attached to.
  std::optional<unsigned> numa_node() const;

 private:
  bool ask(unsigned long question, ifreq& answer) const;

  std::string name_;
  Descriptor socket_;
};

/// Reads a socket's pending error, which keeps it readable until then.
void clear_error(int socket);

/// What the links that send raw Ethernet frames through a packet socket share.
class EthernetLink : public Link {
 public:
  void connect(std::span<const LinkAddress> nodes) override;

 protected:
  EthernetLink(std::string_view type, const std::string& nic);
  LinkAddress address_of(NodeId node) const { return addresses_[destination(node)]; }
  EthernetHeader header_to(NodeId node) const {
    return ethernet_header(facts_.address, address_of(node), wire::ether_type);
  }
  /// Clears the socket's error and keeps it bound to the interface, with `protocol`.
  bool attach(int socket, std::uint16_t protocol) const;

  Interface interface_;
  std::array<LinkAddress, max_destinations> addresses_{};
};

}  // namespace multiedge

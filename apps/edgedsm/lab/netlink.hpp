// Configures the interfaces of one network namespace.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

struct mnl_socket;
struct nlmsghdr;

namespace edgedsm::command {

using MacAddress = std::array<std::uint8_t, 6>;
using IpAddress = std::array<std::uint8_t, 4>;

struct Interface {
  std::string name;
  int index;
  MacAddress mac;
};

struct TokenBucket {
  std::uint64_t bytes_per_second;
  std::uint32_t burst_bytes;
  std::uint32_t queue_bytes;
};

struct InterfaceState {
  bool carrying = false;
  std::uint64_t tx_frames = 0;
  std::uint64_t rx_frames = 0;
  std::uint64_t tx_bytes = 0;
  std::uint64_t rx_bytes = 0;
};

/// Acts on the namespace that the process was in when this was made. Changes throw on failure.
class Netlink {
 public:
  Netlink();

  /// It sends nothing of its own: no spanning tree and no multicast snooping.
  void add_bridge(const Interface& bridge, unsigned mtu);
  /// `near` is made here, and `far` in the namespace with that descriptor.
  void add_veth(const Interface& near, const Interface& far, int far_namespace, unsigned mtu);
  /// The port gets the frames for `station` and broadcasts, and learns nothing.
  void attach(const Interface& port, const Interface& bridge, const MacAddress& station);
  /// The port gets nothing from other ports that were attached in this way.
  void attach_isolated(const Interface& port, const Interface& bridge);
  void shape(const Interface& interface, const TokenBucket& bucket);
  /// On a /24.
  void add_address(const Interface& interface, const IpAddress& address);
  void add_neighbour(const Interface& interface, const IpAddress& address, const MacAddress& mac);
  /// With no IPv6 address, so that it stays silent.
  void bring_up(const Interface& interface);
  /// Makes the kernel cut an offloaded run of segments into frames before they leave.
  void send_single_frames(const Interface& interface);

  /// All zero if there is no interface of that name.
  InterfaceState state(const std::string& name);
  /// Frames dropped by each shaper, by the interface's index.
  std::map<int, std::uint64_t> shaper_drops();

 private:
  class Request;
  using Reader = std::function<void(const nlmsghdr&)>;
  /// Gives 0 or the kernel's error number.
  int ask(const Request& request, Reader reader = {});
  void enslave(const Interface& port, const Interface& bridge, bool isolated);
  void change(const Request& request, const char* action, const Interface& interface);

  std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket_;
};

}  // namespace edgedsm::command

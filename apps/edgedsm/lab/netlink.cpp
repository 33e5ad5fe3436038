#include "lab/netlink.hpp"

#include <fmt/core.h>
#include <libmnl/libmnl.h>
#include <linux/ethtool.h>
#include <linux/if.h>
#include <linux/if_link.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <linux/veth.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "system.hpp"

namespace edgedsm::command {
namespace {

constexpr std::uint16_t create = NLM_F_CREATE | NLM_F_EXCL;

template <class Header>
const Header& header_of(const nlmsghdr& message) {
  return *static_cast<const Header*>(mnl_nlmsg_get_payload(&message));
}

/// An attribute's value. Kernels differ in how long a structure is, so the rest stays zero.
template <class Header, class Value>
Value attribute_of(const nlmsghdr& message, std::uint16_t type) {
  Value value{};
  const auto* end = static_cast<const char*>(mnl_nlmsg_get_payload_tail(&message));
  const auto* next =
      static_cast<const nlattr*>(mnl_nlmsg_get_payload_offset(&message, sizeof(Header)));
  for (; mnl_attr_ok(next, static_cast<int>(end - reinterpret_cast<const char*>(next)));
       next = mnl_attr_next(next)) {
    if (mnl_attr_get_type(next) != type) continue;
    std::memcpy(&value, mnl_attr_get_payload(next),
                std::min<std::size_t>(sizeof value, mnl_attr_get_payload_len(next)));
  }
  return value;
}

}  // namespace

class Netlink::Request {
 public:
  template <class Header>
  Request(std::uint16_t type, std::uint16_t flags, const Header& header) {
    message_ = mnl_nlmsg_put_header(buffer_.data());
    message_->nlmsg_type = type;
    message_->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    put_header(header);
  }
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  template <class Header>
  void put_header(const Header& header) {
    std::memcpy(mnl_nlmsg_put_extra_header(message_, sizeof header), &header, sizeof header);
  }
  template <class Value>
  void put(std::uint16_t type, const Value& value) {
    mnl_attr_put(message_, type, sizeof value, &value);
  }
  void put_text(std::uint16_t type, const std::string& text) {
    mnl_attr_put_strz(message_, type, text.c_str());
  }
  void put_identity(const Interface& interface, std::uint32_t mtu) {
    put_text(IFLA_IFNAME, interface.name);
    put(IFLA_ADDRESS, interface.mac);
    put(IFLA_MTU, mtu);
  }
  template <class Fill>
  void nest(std::uint16_t type, const Fill& fill) {
    nlattr* start = mnl_attr_nest_start(message_, type);
    fill();
    mnl_attr_nest_end(message_, start);
  }
  const nlmsghdr& message() const { return *message_; }

 private:
  alignas(nlmsghdr) std::array<char, 512> buffer_{};
  nlmsghdr* message_;
};

Netlink::Netlink() : socket_(mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC), mnl_socket_close) {
  checked(socket_ ? mnl_socket_bind(socket_.get(), 0, MNL_SOCKET_AUTOPID) : -1,
          "cannot open a netlink socket");
}

int Netlink::ask(const Request& request, Reader reader) {
  checked(mnl_socket_sendto(socket_.get(), &request.message(), request.message().nlmsg_len),
          "cannot write to netlink");
  const mnl_cb_t deliver = [](const nlmsghdr* message, void* data) {
    (*static_cast<Reader*>(data))(*message);
    return MNL_CB_OK;
  };
  alignas(nlmsghdr) std::array<char, 32768> answer;
  int progress = MNL_CB_OK;
  while (progress == MNL_CB_OK) {
    const ssize_t bytes = checked(mnl_socket_recvfrom(socket_.get(), answer.data(), answer.size()),
                                  "cannot read from netlink");
    progress = mnl_cb_run(answer.data(), bytes, 0, 0, reader ? deliver : nullptr, &reader);
  }
  return progress == MNL_CB_ERROR ? errno : 0;
}

void Netlink::change(const Request& request, const char* action, const Interface& interface) {
  const int error = ask(request);
  if (error == 0) return;
  const bool unsupported = error == EOPNOTSUPP || error == ENOENT;
  throw std::runtime_error(fmt::format(
      "cannot {} {} in the lab: {}{}", action, interface.name, std::strerror(error),
      unsupported ? "; the lab needs the kernel's veth, bridge and sch_tbf, and --lab loopback "
                    "does not"
                  : ""));
}

void Netlink::add_bridge(const Interface& bridge, unsigned mtu) {
  Request request(RTM_NEWLINK, create, ifinfomsg{.ifi_index = bridge.index});
  request.put_identity(bridge, mtu);
  request.nest(IFLA_LINKINFO, [&] {
    request.put_text(IFLA_INFO_KIND, "bridge");
    request.nest(IFLA_INFO_DATA, [&] {
      request.put(IFLA_BR_STP_STATE, std::uint32_t{0});
      request.put(IFLA_BR_MCAST_SNOOPING, std::uint8_t{0});
    });
  });
  change(request, "make the bridge", bridge);
}

void Netlink::add_veth(const Interface& near, const Interface& far, int far_namespace,
                       unsigned mtu) {
  Request request(RTM_NEWLINK, create, ifinfomsg{.ifi_index = near.index});
  request.put_identity(near, mtu);
  request.nest(IFLA_LINKINFO, [&] {
    request.put_text(IFLA_INFO_KIND, "veth");
    request.nest(IFLA_INFO_DATA, [&] {
      request.nest(VETH_INFO_PEER, [&] {
        request.put_header(ifinfomsg{.ifi_index = far.index});
        request.put_identity(far, mtu);
        request.put(IFLA_NET_NS_FD, far_namespace);
      });
    });
  });
  change(request, "make the veth", near);
}

void Netlink::enslave(const Interface& port, const Interface& bridge, bool isolated) {
  Request join(RTM_NEWLINK, 0, ifinfomsg{.ifi_index = port.index});
  join.put(IFLA_MASTER, bridge.index);
  change(join, "attach", port);

  Request quieten(RTM_SETLINK, 0, ifinfomsg{.ifi_family = AF_BRIDGE, .ifi_index = port.index});
  quieten.nest(IFLA_PROTINFO, [&] {
    quieten.put(IFLA_BRPORT_LEARNING, std::uint8_t{0});
    quieten.put(IFLA_BRPORT_UNICAST_FLOOD, std::uint8_t{0});
    if (isolated) quieten.put(IFLA_BRPORT_ISOLATED, std::uint8_t{1});
  });
  change(quieten, "stop flooding on", port);
}

void Netlink::attach_isolated(const Interface& port, const Interface& bridge) {
  enslave(port, bridge, true);
}

void Netlink::attach(const Interface& port, const Interface& bridge, const MacAddress& station) {
  enslave(port, bridge, false);
  Request entry(RTM_NEWNEIGH, create,
                ndmsg{.ndm_family = AF_BRIDGE,
                      .ndm_ifindex = port.index,
                      .ndm_state = NUD_NOARP,
                      .ndm_flags = NTF_MASTER});
  entry.put(NDA_LLADDR, station);
  change(entry, "add a forwarding entry for", port);
}

void Netlink::shape(const Interface& interface, const TokenBucket& bucket) {
  tc_tbf_qopt options{.limit = bucket.queue_bytes};
  options.rate.linklayer = TC_LINKLAYER_ETHERNET;
  options.rate.rate =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(bucket.bytes_per_second, UINT32_MAX));
  Request request(RTM_NEWQDISC, create,
                  tcmsg{.tcm_ifindex = interface.index, .tcm_parent = TC_H_ROOT});
  request.put_text(TCA_KIND, "tbf");
  request.nest(TCA_OPTIONS, [&] {
    request.put(TCA_TBF_PARMS, options);
    request.put(TCA_TBF_RATE64, bucket.bytes_per_second);
    request.put(TCA_TBF_BURST, bucket.burst_bytes);
  });
  change(request, "shape", interface);
}

void Netlink::add_address(const Interface& interface, const IpAddress& address) {
  Request request(RTM_NEWADDR, create,
                  ifaddrmsg{.ifa_family = AF_INET,
                            .ifa_prefixlen = 24,
                            .ifa_index = static_cast<std::uint32_t>(interface.index)});
  request.put(IFA_LOCAL, address);
  change(request, "give an address to", interface);
}

void Netlink::add_neighbour(const Interface& interface, const IpAddress& address,
                            const MacAddress& mac) {
  Request request(
      RTM_NEWNEIGH, create,
      ndmsg{.ndm_family = AF_INET, .ndm_ifindex = interface.index, .ndm_state = NUD_PERMANENT});
  request.put(NDA_DST, address);
  request.put(NDA_LLADDR, mac);
  change(request, "add a neighbour to", interface);
}

void Netlink::send_single_frames(const Interface& interface) {
  // As `ethtool -K tso off tx-udp-segmentation off`. TCP and we both still build runs then.
  const auto ask_driver = [&](std::vector<std::uint32_t>& words) {
    ifreq request{};
    interface.name.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = reinterpret_cast<char*>(words.data());
    checked(::ioctl(mnl_socket_get_fd(socket_.get()), SIOCETHTOOL, &request),
            "cannot turn off segmentation offload in the lab");
  };
  // The vectors hold ethtool_sset_info, ethtool_gstrings and ethtool_sfeatures, with their arrays.
  std::vector<std::uint32_t> count{ETHTOOL_GSSET_INFO, 0, 1U << ETH_SS_FEATURES, 0, 0};
  ask_driver(count);
  const std::uint32_t features = count.back();
  std::vector<std::uint32_t> names{ETHTOOL_GSTRINGS, ETH_SS_FEATURES, features};
  const std::size_t first_name = names.size();
  names.resize(first_name + features * ETH_GSTRING_LEN / sizeof names[0]);
  ask_driver(names);
  std::vector<std::uint32_t> change{ETHTOOL_SFEATURES, (features + 31) / 32};
  change.resize(2 + 2 * change[1]);
  for (std::size_t feature = 0; feature < features; ++feature) {
    const std::string_view name =
        reinterpret_cast<const char*>(&names[first_name]) + feature * ETH_GSTRING_LEN;
    // Each 32 features have a word that says which to change, and one with their new states.
    if (name == "tx-tcp-segmentation" || name == "tx-udp-segmentation") {
      change[2 + feature / 32 * 2] |= 1U << feature % 32;
    }
  }
  ask_driver(change);
}

void Netlink::bring_up(const Interface& interface) {
  Request silence(RTM_NEWLINK, 0, ifinfomsg{.ifi_index = interface.index});
  silence.nest(IFLA_AF_SPEC, [&] {
    silence.nest(AF_INET6, [&] {
      silence.put(IFLA_INET6_ADDR_GEN_MODE, std::uint8_t{IN6_ADDR_GEN_MODE_NONE});
    });
  });
  ask(silence);  // Refused only where there is no IPv6: in the kernel, or at so small an MTU.

  const Request up(
      RTM_NEWLINK, 0,
      ifinfomsg{.ifi_index = interface.index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP});
  change(up, "bring up", interface);
}

InterfaceState Netlink::state(const std::string& name) {
  Request request(RTM_GETLINK, 0, ifinfomsg{});
  request.put_text(IFLA_IFNAME, name);
  InterfaceState state;
  ask(request, [&](const nlmsghdr& message) {
    const auto counters = attribute_of<ifinfomsg, rtnl_link_stats64>(message, IFLA_STATS64);
    state = {
        .carrying = attribute_of<ifinfomsg, std::uint8_t>(message, IFLA_OPERSTATE) == IF_OPER_UP,
        .tx_frames = counters.tx_packets,
        .rx_frames = counters.rx_packets,
        .tx_bytes = counters.tx_bytes,
        .rx_bytes = counters.rx_bytes};
  });
  return state;
}

std::map<int, std::uint64_t> Netlink::shaper_drops() {
  std::map<int, std::uint64_t> drops;
  ask(Request(RTM_GETQDISC, NLM_F_DUMP, tcmsg{}), [&](const nlmsghdr& message) {
    const auto& qdisc = header_of<tcmsg>(message);
    if (qdisc.tcm_parent != TC_H_ROOT) return;
    drops[qdisc.tcm_ifindex] = attribute_of<tcmsg, tc_stats>(message, TCA_STATS).drops;
  });
  return drops;
}

}  // namespace edgedsm::command

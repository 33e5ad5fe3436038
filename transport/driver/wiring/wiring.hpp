// What is known of a cluster's cables, and the rails that follow from it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace multiedge {

struct Wiring {
  struct Nic {
    std::string name;
    /// The most that it sends in a frame.
    std::size_t frame_bytes = 0;
    /// Its IPv4 subnet, for a UDP link; otherwise zero.
    std::uint64_t subnet = 0;
  };
  struct Node {
    std::string host;
    /// As many on every node.
    std::vector<Nic> nics;
    /// The largest frame that has arrived, by `slot`. Zero where none has.
    std::vector<std::uint16_t> heard;
    /// By `slot`, whether a UDP frame came in through another NIC than the one with its address.
    std::vector<std::uint8_t> strayed;
  };
  struct End {
    std::size_t node;
    std::size_t nic;
  };
  /// A rail joins one NIC of every node. Node 0's NICs give the rails their order.
  struct Rails {
    /// By node, then by rail. It stops short of the first node whose NICs do not fit.
    std::vector<std::vector<std::size_t>> nics;
    /// Why they do not, with the cure. Empty if all do.
    std::string problem;
    /// Names a NIC whose frames come in through another one, so that its link is slower. Empty if
    /// there is none.
    std::string detour;
    /// The most that every path of every rail carries.
    std::size_t frame_bytes = 0;
  };

  /// For a `detour`.
  static constexpr const char* arp_cure =
      "as root on each host, `sysctl net.ipv4.conf.all.arp_ignore=1 "
      "net.ipv4.conf.all.arp_announce=2 net.ipv4.conf.all.rp_filter=2; ip neighbour flush all`";

  std::vector<Node> nodes;

  std::size_t nics_each() const { return nodes.front().nics.size(); }
  const Nic& nic(End end) const { return nodes[end.node].nics[end.nic]; }
  std::size_t slot(End from, std::size_t to_nic) const {
    return (from.node * nics_each() + from.nic) * nics_each() + to_nic;
  }
  std::size_t heard(End from, End to) const { return nodes[to.node].heard[slot(from, to.nic)]; }
  bool strays(End from, End to) const { return nodes[to.node].strayed[slot(from, to.nic)] != 0; }
  /// The largest frame that crosses both ways.
  std::size_t carries(End one, End other) const;
  /// The least that any NIC sends in a frame.
  std::size_t least_frame_bytes() const;
  /// As in `eth1 of host beta`.
  std::string name(End end) const;
  /// Where NICs can be joined in several ways, it avoids detours, then keeps to their subnets, and
  /// then to their order.
  Rails rails() const;
};

}  // namespace multiedge

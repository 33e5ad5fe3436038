#include "lab/lab.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/if_ether.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>

#include "lab/dropper.hpp"
#include "lab/namespaces.hpp"
#include "lab/netlink.hpp"
#include "multiedge/types.hpp"

namespace edgedsm::command {
namespace {

std::uint8_t octet(std::size_t number) { return static_cast<std::uint8_t>(number); }

/// A veth whose ends have the same index may take a second to notice its carrier.
int index_of(std::size_t node, std::size_t link) {
  return static_cast<int>(100 + 2 * (node * multiedge::max_links + link));
}
Interface nic(std::size_t node, std::size_t link) {
  return {fmt::format("lab{}", link),
          index_of(node, link),
          {2, 0xed, 0, octet(link), 0, octet(node + 1)}};
}
Interface port(std::size_t node, std::size_t link) {
  return {fmt::format("node{}lab{}", node, link),
          index_of(node, link) + 1,
          {2, 0xed, 1, octet(link), 0, octet(node + 1)}};
}
Interface rail(std::size_t link) {
  return {
      fmt::format("rail{}", link), static_cast<int>(10 + link), {2, 0xed, 2, octet(link), 0, 0}};
}
IpAddress address(std::size_t node, std::size_t link) {
  return {10, 77, octet(link), octet(node + 1)};
}

/// Tokens beyond the burst are lost, so it must cover the time by which the shaper's timer can be
/// late. It is also how much an idle link sends at once, so it should be no larger.
TokenBucket bucket(std::uint64_t bits_per_second, std::int64_t mtu, std::int64_t queue_bytes) {
  constexpr std::uint64_t bursts_per_second = 1000;
  const std::uint64_t rate = bits_per_second / 8;
  const std::uint64_t burst =
      std::max<std::uint64_t>(rate / bursts_per_second, 2 * (mtu + ETH_HLEN));
  return {rate, static_cast<std::uint32_t>(burst), static_cast<std::uint32_t>(queue_bytes)};
}

/// With br_netfilter loaded, a bridge would pass IP packets through the firewall's hooks.
void bypass_bridge_firewall() {
  const Descriptor file(
      ::open("/proc/sys/net/bridge/bridge-nf-call-iptables", O_WRONLY | O_CLOEXEC));
  if (file) checked(::write(file.get(), "0", 1), "cannot configure the lab's bridges");
}

class Lab final : public Cluster {
 public:
  Lab(const LabPlan& plan, std::size_t nodes, bool carries_ip)
      : plan_(plan), rates_(plan.rates()), cuts_(plan.cuts()), is_cut_(rates_.size()) {
    // Each `Netlink` opens in the namespace that was just created.
    while (nodes_.size() < nodes) nodes_.push_back({NetworkNamespace::create(), Netlink()});
    switches_.space.enter();
    bypass_bridge_firewall();
    for (std::size_t link = 0; link < rates_.size(); ++link) {
      plan_.direct ? lay_cable(link) : lay_rail(link);
      for (std::size_t node = 0; node < nodes; ++node) raise_nic(node, link, carries_ip);
    }
    await_carriers();
    if (plan_.loss > 0 || !cuts_.empty()) add_droppers();
    apply_cuts(0);
  }

  [[noreturn]] void become_node(std::size_t node, const std::string& program,
                                const std::vector<std::string>& arguments) override {
    nodes_[node].space.enter();
    keep_network_capabilities();
    Cluster::become_node(node, program, arguments);
  }

  double advance(double seconds) override {
    apply_cuts(seconds);
    double next = never;
    for (const Cut& cut : cuts_) {
      if (cut.to > seconds) next = std::min(next, cut.from > seconds ? cut.from : cut.to);
    }
    return next;
  }

  ClusterCounters counters() override {
    ClusterCounters all(nodes_.size());
    auto switch_drops = switches_.netlink.shaper_drops();
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      auto queue_drops = nodes_[node].netlink.shaper_drops();
      for (std::size_t link = 0; link < rates_.size(); ++link) {
        const InterfaceState state = nodes_[node].netlink.state(nic(node, link).name);
        all[node].push_back({state.tx_frames, state.rx_frames, state.tx_bytes, state.rx_bytes,
                             queue_drops[nic(node, link).index],
                             switch_drops[port(node, link).index]});
      }
    }
    return all;
  }

 private:
  struct Site {
    NetworkNamespace space;
    Netlink netlink;
  };

  void lay_cable(std::size_t link) {
    nodes_[0].netlink.add_veth(nic(0, link), nic(1, link), nodes_[1].space.descriptor(), plan_.mtu);
  }

  void lay_rail(std::size_t link) {
    Netlink& netlink = switches_.netlink;
    netlink.add_bridge(rail(link), plan_.mtu);
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      const Interface near = port(node, link);
      const Interface far = nic(node, link);
      netlink.add_veth(near, far, nodes_[node].space.descriptor(), plan_.mtu);
      netlink.attach(near, rail(link), far.mac);
      shape(netlink, near, link, plan_.switch_buffer);
      netlink.bring_up(near);
    }
    netlink.bring_up(rail(link));
  }

  void raise_nic(std::size_t node, std::size_t link, bool carries_ip) {
    Netlink& netlink = nodes_[node].netlink;
    const Interface own = nic(node, link);
    shape(netlink, own, link, plan_.host_buffer);
    // A veth passes a run of segments whole, and they would all be lost together.
    if (plan_.loss > 0) netlink.send_single_frames(own);
    netlink.add_address(own, address(node, link));
    netlink.bring_up(own);
    if (!carries_ip) return;
    // ARP would add frames to the counts, and all namespaces share one limit on what it learns.
    for (std::size_t peer = 0; peer < nodes_.size(); ++peer) {
      if (peer != node) netlink.add_neighbour(own, address(peer, link), nic(peer, link).mac);
    }
  }

  void shape(Netlink& netlink, const Interface& interface, std::size_t link,
             std::int64_t queue_bytes) const {
    if (rates_[link] == LabPlan::unshaped) return;
    netlink.shape(interface, bucket(rates_[link], plan_.mtu, queue_bytes));
  }

  /// The kernel opens queues and bridge ports a moment after the carrier comes, and drops frames
  /// until then.
  void await_carriers() {
    using namespace std::chrono;
    const auto deadline = steady_clock::now() + 30s;
    const auto await = [&](Site& site, const Interface& interface) {
      while (!site.netlink.state(interface.name).carrying) {
        if (steady_clock::now() > deadline) {
          throw std::runtime_error(fmt::format("the lab's {} gets no carrier", interface.name));
        }
        std::this_thread::sleep_for(200us);
      }
    };
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      for (std::size_t link = 0; link < rates_.size(); ++link) {
        await(nodes_[node], nic(node, link));
        if (!plan_.direct) await(switches_, port(node, link));
      }
    }
  }

  /// A frame can be dropped once: where its sender's veth ends.
  void add_droppers() {
    std::mt19937 seeds(plan_.seed);
    std::vector<Dropper::Entrance> entrances;
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      for (std::size_t link = 0; link < rates_.size(); ++link) {
        entrances.push_back({(plan_.direct ? nic(node, link) : port(node, link)).name, link,
                             static_cast<std::uint32_t>(seeds())});
      }
      if (!plan_.direct) continue;
      nodes_[node].space.enter();
      droppers_.emplace_back(std::exchange(entrances, {}), plan_.loss);
    }
    switches_.space.enter();
    if (!plan_.direct) droppers_.emplace_back(entrances, plan_.loss);
  }

  void apply_cuts(double seconds) {
    for (std::size_t link = 0; link < rates_.size(); ++link) {
      const bool wanted = std::ranges::any_of(cuts_, [&](const Cut& cut) {
        return cut.link == link && cut.from <= seconds && seconds < cut.to;
      });
      if (wanted == is_cut_[link]) continue;
      for (Dropper& dropper : droppers_) dropper.set_cut(link, wanted);
      is_cut_[link] = wanted;
    }
  }

  LabPlan plan_;
  std::vector<std::uint64_t> rates_;
  std::vector<Cut> cuts_;
  std::vector<bool> is_cut_;
  Site switches_{NetworkNamespace::current(), Netlink()};
  std::vector<Site> nodes_;
  std::vector<Dropper> droppers_;
};

void name_links(const LabPlan& plan, multiedge::Config& transport) {
  const std::size_t links = plan.rates().size();
  for (std::size_t link = 0; link < links; ++link) {
    if (link > 0) transport.nics += ',';
    transport.nics += plan.lab == "loopback" ? "lo" : nic(0, link).name;
  }
}

std::unique_ptr<Cluster> use_loopback(LabPlan& plan, const std::set<std::string>& given,
                                      multiedge::Config& transport, const std::string& reason) {
  const std::string wish = given.contains("link-type") && transport.link_type != "udp"
                               ? "--link-type " + transport.link_type
                               : plan.beyond_loopback(given);
  if (!wish.empty()) {
    throw std::invalid_argument(fmt::format("{} needs the lab's namespaces, but {}", wish, reason));
  }
  if (plan.lab == "auto") {
    fmt::print(stderr, "edgedsm: {}, so the nodes use UDP on loopback\n", reason);
  }
  plan.lab = "loopback";
  transport.link_type = "udp";
  name_links(plan, transport);
  return std::make_unique<Cluster>();
}

}  // namespace

std::unique_ptr<Cluster> build_lab(LabPlan& plan, std::size_t nodes,
                                   const std::set<std::string>& given,
                                   multiedge::Config& transport) {
  if (plan.one_way_delay().count() != 0) throw std::invalid_argument("the lab has no --delay yet");
  if (plan.lab == "loopback") return use_loopback(plan, given, transport, "--lab is loopback");
  try {
    leave_host_network();
  } catch (const NamespacesForbidden& forbidden) {
    if (plan.lab != "auto") throw;
    return use_loopback(plan, given, transport, forbidden.what());
  }
  plan.lab = "namespaces";
  name_links(plan, transport);
  return std::make_unique<Lab>(plan, nodes, transport.link_type == "udp");
}

}  // namespace edgedsm::command

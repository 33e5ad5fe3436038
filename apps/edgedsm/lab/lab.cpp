#include "lab/lab.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/if_ether.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <random>
#include <thread>

#include "driver/hardware.hpp"
#include "lab/dropper.hpp"
#include "lab/namespaces.hpp"
#include "lab/netlink.hpp"
#include "lab/relay.hpp"
#include "link/link.hpp"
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
/// With a delay, a frame leaves the bridge by its destination's `detour`, a veth that ends at an
/// `inlet` of the relay. The relay then sends it out of the destination's `port`.
constexpr int first_detour = 20'000;
constexpr int first_inlet = 40'000;
Interface detour(std::size_t node, std::size_t link, std::size_t links) {
  return {fmt::format("to{}lab{}", node, link),
          first_detour + static_cast<int>(node * links + link),
          {2, 0xed, 3, octet(link), 0, octet(node + 1)}};
}
Interface inlet(std::size_t node, std::size_t link, std::size_t links) {
  return {fmt::format("relay{}lab{}", node, link),
          first_inlet + static_cast<int>(node * links + link),
          {2, 0xed, 4, octet(link), 0, octet(node + 1)}};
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
      is_cabled() ? lay_cable(link) : lay_rail(link);
      for (std::size_t node = 0; node < nodes; ++node) raise_nic(node, link, carries_ip);
    }
    await_carriers();
    if (plan_.loss > 0 || !cuts_.empty()) add_droppers();
    apply_cuts(0);
    if (is_delayed()) start_relay();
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
    if (const std::string lapse = relay_ ? relay_->finish() : ""; !lapse.empty()) {
      fmt::print(stderr, "edgedsm: --delay {} was not kept: {}\n", plan_.delay, lapse);
    }
    ClusterCounters all(nodes_.size());
    auto switch_drops = switches_.netlink.shaper_drops();
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      auto queue_drops = nodes_[node].netlink.shaper_drops();
      for (std::size_t link = 0; link < rates_.size(); ++link) {
        const InterfaceState state = nodes_[node].netlink.state(nic(node, link).name);
        all[node].push_back({state.tx_frames, state.rx_frames, state.tx_bytes, state.rx_bytes,
                             queue_drops[nic(node, link).index],
                             switch_drops[bridge_exit(node, link).index]});
      }
    }
    return all;
  }

 private:
  struct Site {
    NetworkNamespace space;
    Netlink netlink;
  };

  bool is_delayed() const { return plan_.one_way_delay().count() != 0; }
  /// The relay needs a bridge even between nodes that are back to back. That one queues nothing.
  bool is_cabled() const { return plan_.direct && !is_delayed(); }
  /// Where frames for the node leave the bridge.
  Interface bridge_exit(std::size_t node, std::size_t link) const {
    return is_delayed() ? detour(node, link, rates_.size()) : port(node, link);
  }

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
      const Interface exit = bridge_exit(node, link);
      if (is_delayed()) {
        const Interface relayed = inlet(node, link, rates_.size());
        netlink.add_veth(exit, relayed, switches_.space.descriptor(), plan_.mtu);
        netlink.attach_isolated(near, rail(link));
        netlink.bring_up(near);
        netlink.bring_up(relayed);
      }
      netlink.attach(exit, rail(link), far.mac);
      if (!plan_.direct) shape(netlink, exit, link, plan_.switch_buffer);
      netlink.bring_up(exit);
    }
    netlink.bring_up(rail(link));
  }

  void raise_nic(std::size_t node, std::size_t link, bool carries_ip) {
    Netlink& netlink = nodes_[node].netlink;
    const Interface own = nic(node, link);
    shape(netlink, own, link, plan_.host_buffer);
    if (plan_.cuts_runs()) netlink.send_single_frames(own);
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
        if (!is_cabled()) await(switches_, port(node, link));
        if (is_delayed()) await(switches_, bridge_exit(node, link));
      }
    }
  }

  /// A frame can be dropped once: where its sender's veth ends.
  void add_droppers() {
    std::mt19937 seeds(plan_.seed);
    std::vector<Dropper::Entrance> entrances;
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      for (std::size_t link = 0; link < rates_.size(); ++link) {
        entrances.push_back({(is_cabled() ? nic(node, link) : port(node, link)).name, link,
                             static_cast<std::uint32_t>(seeds())});
      }
      if (!is_cabled()) continue;
      nodes_[node].space.enter();
      droppers_.emplace_back(std::exchange(entrances, {}), plan_.loss);
    }
    switches_.space.enter();
    if (!is_cabled()) droppers_.emplace_back(entrances, plan_.loss);
  }

  void start_relay() {
    std::vector<Relay::Destination> destinations;
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      for (std::size_t link = 0; link < rates_.size(); ++link) {
        destinations.push_back({port(node, link).index, nic(node, link).mac});
      }
    }
    // Every sender's widest window on every link, and as much again for acknowledgements.
    const auto mtu = static_cast<std::size_t>(plan_.mtu);
    const std::size_t frames = 2 * multiedge::widest_link_window(mtu, multiedge::Runs::cut, true) *
                               (nodes_.size() - 1) * destinations.size();
    relay_.emplace(
        Relay::Plan{plan_.one_way_delay(), mtu, frames, first_inlet, std::move(destinations)});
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
  std::optional<Relay> relay_;
};

void name_links(const LabPlan& plan, multiedge::Config& transport) {
  const std::size_t links = plan.rates().size();
  for (std::size_t link = 0; link < links; ++link) {
    if (link > 0) transport.nics += ',';
    transport.nics += plan.lab == "loopback" ? "lo" : nic(0, link).name;
  }
}

/// The lab knows what a probe would find.
void settle_runs(const LabPlan& plan, multiedge::Config& transport) {
  const char* arriving = plan.is_too_narrow_for_runs() ? "off" : plan.cuts_runs() ? "cut" : "whole";
  if (multiedge::runs_of(transport) == multiedge::Runs::off || transport.runs == arriving) return;
  if (transport.runs != "auto") {
    throw std::invalid_argument(fmt::format("--runs {}: on this lab's links it can be {} or off",
                                            transport.runs,
                                            plan.is_too_narrow_for_runs() ? "auto" : arriving));
  }
  if (arriving != std::string_view("whole")) transport.runs = arriving;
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
  if (const auto delay = plan.one_way_delay();
      delay.count() != 0 && delay < Relay::shortest_delay) {
    throw std::invalid_argument(fmt::format(
        "--delay '{}': the lab's relay takes {}us to wake up, so it can keep no shorter delay",
        plan.delay, Relay::shortest_delay.count()));
  }
  if (plan.lab == "loopback") return use_loopback(plan, given, transport, "--lab is loopback");
  try {
    leave_host_network();
  } catch (const NamespacesForbidden& forbidden) {
    if (plan.lab != "auto") throw;
    return use_loopback(plan, given, transport, forbidden.what());
  }
  plan.lab = "namespaces";
  settle_runs(plan, transport);
  name_links(plan, transport);
  return std::make_unique<Lab>(plan, nodes, transport.link_type == "udp");
}

}  // namespace edgedsm::command

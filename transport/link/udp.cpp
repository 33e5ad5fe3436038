// Frames as UDP datagrams, for hosts that allow no raw socket.
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/udp.h>

#include <algorithm>
#include <deque>

#include "link/batches.hpp"
#include "link/interface.hpp"
#include "link/run_headers.hpp"

namespace multiedge {
namespace {

/// A socket that is bound to the interface's address, and never fragments.
class UdpSocket {
 public:
  UdpSocket(const Interface& interface, std::size_t buffer_bytes)
      : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot open a UDP socket"),
        failure_("cannot bind a UDP socket to " + interface.name()),
        address_{.sin_family = AF_INET, .sin_addr = {interface.ipv4_address()}} {
    set_option(get(), IPPROTO_IP, IP_MTU_DISCOVER, int{IP_PMTUDISC_DO}, failure_);
    grow_buffer(get(), SO_SNDBUF, buffer_bytes);
  }

  int get() const { return socket_.get(); }
  LinkAddress address() const {
    return LinkAddress{address_.sin_port} << 32 | address_.sin_addr.s_addr;
  }

  void bind_to_free_port() {
    socklen_t size = sizeof address_;
    checked(bind(get(), reinterpret_cast<sockaddr*>(&address_), size), failure_);
    checked(getsockname(get(), reinterpret_cast<sockaddr*>(&address_), &size), failure_);
  }
  /// The kernel then picks one of the sockets for each datagram, by its source port. The first
  /// allows that only now, or it might have been given a port that another job shares out.
  void share_port_of(const UdpSocket& first) {
    for (const int fd : {first.get(), get()}) set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1, failure_);
    address_ = first.address_;
    checked(bind(get(), reinterpret_cast<sockaddr*>(&address_), sizeof address_), failure_);
  }

  std::uint64_t drops() const {
    std::array<std::uint32_t, SK_MEMINFO_VARS> figures{};
    socklen_t size = sizeof figures;
    getsockopt(get(), SOL_SOCKET, SO_MEMINFO, figures.data(), &size);
    return figures[SK_MEMINFO_DROPS];
  }

 private:
  Descriptor socket_;
  std::string failure_;
  sockaddr_in address_;
};

class UdpInlet final : public Inlet {
 public:
  UdpInlet(const Interface& interface, const LinkOptions& options)
      : socket(interface, options.rx_ring_bytes),
        buffer_bytes(grow_buffer(socket.get(), SO_RCVBUF, options.rx_ring_bytes)),
        incoming_({0, options.page_aligned_byte, takes_runs(options)}) {
    descriptors_ = {socket.get()};
    if (!takes_runs(options)) return;
    set_option(socket.get(), SOL_UDP, UDP_GRO, 1,
               "this kernel has no UDP receive offload: give --udp-offload=off");
  }

  Received receive() override { return incoming_.receive(socket.get()); }
  void release(std::size_t frames) override { incoming_.release(frames); }

  UdpSocket socket;
  const std::size_t buffer_bytes;

 private:
  /// The frames of one packet lie end to end, so they cannot each be aligned.
  static bool takes_runs(const LinkOptions& options) {
    return options.runs != Runs::off && options.page_aligned_byte == 0;
  }

  ReceiveBatch incoming_;
};

class UdpLink final : public Link {
 public:
  explicit UdpLink(const LinkOptions& options) : interface_(options.nic) {
    UdpInlet& first = inlets_.emplace_back(interface_, options);
    first.socket.bind_to_free_port();
    while (inlets_.size() < options.inlets) {
      inlets_.emplace_back(interface_, options).socket.share_port_of(first.socket);
      more_inlets_.push_back(&inlets_.back());
    }
    flows_ = {first.socket.get()};
    while (flows_.size() < options.flows) {
      more_flows_.emplace_back(interface_, options.rx_ring_bytes).bind_to_free_port();
      flows_.push_back(more_flows_.back().get());
    }
    checked(check() ? 0 : -1, "cannot bind a UDP socket to " + options.nic);

    descriptors_ = {first.socket.get()};
    facts_.type = "udp";
    facts_.address = first.socket.address();
    facts_.frame_bytes = std::min(interface_.mtu() - ip_and_udp_bytes, wire::max_frame_bytes);
    facts_.overhead_bytes = sizeof(EthernetHeader) + ip_and_udp_bytes;
    facts_.capacity_frames = frames_in_buffer(first.buffer_bytes, facts_.frame_bytes);
    facts_.runs = options.runs;
    if (options.copy_on_send) copies_.resize(batch_frames * wire::max_frame_bytes);
  }

  void connect(std::span<const LinkAddress> nodes) override {
    nodes_.clear();
    for (const LinkAddress node : nodes) {
      nodes_.push_back({.sin_family = AF_INET,
                        .sin_port = static_cast<in_port_t>(node >> 32),
                        .sin_addr = {static_cast<in_addr_t>(node)}});
    }
  }

  Sent send(std::span<const Frame> frames) override {
    copied_bytes_ = 0;
    for (const Frame& frame : frames) {
      outgoing_.begin(wire::bytes_of(nodes_[index(frame.to)]));
      add(frame);
    }
    // Without runs, full batches take the flows in turn. A lone frame keeps its place in the line.
    const bool spreads = facts_.runs == Runs::off && frames.size() > 1;
    return outgoing_.send(spreads ? next_flow(frames.front().to) : flows_[0]);
  }

  Sent send_run(std::span<const Frame> frames) override {
    copied_bytes_ = 0;
    outgoing_.begin(wire::bytes_of(nodes_[index(frames.front().to)]));
    for (const Frame& frame : frames) add(frame);
    outgoing_.cut_into(frames.front().bytes());
    return as_run(outgoing_.send(next_flow(frames.front().to)), frames.size());
  }

  Received receive() override { return inlets_.front().receive(); }
  void release(std::size_t frames) override { inlets_.front().release(frames); }

  /// Pins the way out, or rails that share a subnet would all leave through one interface.
  bool check() override {
    const auto index = interface_.index();
    const std::uint32_t way_out = htonl(static_cast<std::uint32_t>(index.value_or(0)));
    return index && std::ranges::all_of(flows_, [&](int flow) {
             return setsockopt(flow, IPPROTO_IP, IP_UNICAST_IF, &way_out, sizeof way_out) == 0;
           });
  }

  std::uint64_t kernel_drops() override {
    std::uint64_t drops = 0;
    for (const UdpInlet& inlet : inlets_) drops += inlet.socket.drops();
    return drops;
  }

 private:
  void add(const Frame& frame) {
    if (copies_.empty()) return outgoing_.add(frame);
    std::byte* copy = &copies_[copied_bytes_];
    outgoing_.add({copy, flatten(copy, {}, frame)});
    copied_bytes_ += frame.bytes();
  }
  int next_flow(NodeId to) { return flows_[turns_[index(to)]++ % flows_.size()]; }

  Interface interface_;
  std::deque<UdpInlet> inlets_;
  /// Sockets that only send, each from a port of its own.
  std::deque<UdpSocket> more_flows_;
  std::vector<int> flows_;
  std::array<std::uint32_t, max_nodes> turns_{};
  std::vector<sockaddr_in> nodes_;
  std::vector<std::byte> copies_;
  std::size_t copied_bytes_ = 0;
  SendBatch outgoing_;
};

}  // namespace

std::unique_ptr<Link> open_udp_link(const LinkOptions& options) {
  return std::make_unique<UdpLink>(options);
}

}  // namespace multiedge

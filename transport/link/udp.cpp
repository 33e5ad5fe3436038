// Frames as UDP datagrams, for hosts that allow no raw socket.
#include <linux/sock_diag.h>
#include <netinet/in.h>

#include "link/batches.hpp"
#include "link/interface.hpp"
#include "link/offload.hpp"
#include "wire/format.hpp"

namespace multiedge {
namespace {

constexpr std::size_t ethernet_header_bytes = 14;
constexpr std::size_t ip_and_udp_header_bytes = 28;

class UdpLink final : public Link {
 public:
  explicit UdpLink(const LinkOptions& options)
      : interface_(options.nic),
        socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot open a UDP socket"),
        incoming_(0, options.page_aligned_byte) {
    const int fd = socket_.get();
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {interface_.ipv4_address()}};
    socklen_t size = sizeof address;
    const std::string failure = "cannot bind a UDP socket to " + options.nic;
    checked(bind(fd, reinterpret_cast<sockaddr*>(&address), size), failure);
    checked(getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size), failure);
    const int never_fragment = IP_PMTUDISC_DO;
    checked(setsockopt(fd, IPPROTO_IP, IP_MTU_DISCOVER, &never_fragment, sizeof(int)), failure);
    checked(check() ? 0 : -1, failure);

    facts_.type = "udp";
    facts_.address = LinkAddress{address.sin_port} << 32 | address.sin_addr.s_addr;
    facts_.frame_bytes =
        std::min(interface_.mtu() - ip_and_udp_header_bytes, wire::max_frame_bytes);
    facts_.overhead_bytes = ethernet_header_bytes + ip_and_udp_header_bytes;
    facts_.capacity_frames =
        frames_in_buffer(grow_buffer(fd, SO_RCVBUF, options.rx_ring_bytes), facts_.frame_bytes);
    facts_.descriptor = fd;
    grow_buffer(fd, SO_SNDBUF, options.rx_ring_bytes);
    if (options.copy_on_send) copies_.resize(batch_frames * wire::max_frame_bytes);
    if (options.udp_offload) segmented_.emplace();
    // The frames of one packet lie end to end, so they cannot each be aligned.
    if (options.udp_offload && options.page_aligned_byte == 0) coalesced_.emplace(fd);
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
    if (!copies_.empty()) frames = copy(frames);
    if (segmented_) return segmented_->send(socket_.get(), frames, nodes_);
    for (const Frame& frame : frames) {
      outgoing_.add(wire::bytes_of(nodes_[index(frame.to)]), {}, frame);
    }
    return outgoing_.send(socket_.get());
  }

  Received receive() override {
    return coalesced_ ? coalesced_->receive() : incoming_.receive(socket_.get());
  }
  void release(std::size_t frames) override {
    coalesced_ ? coalesced_->release(frames) : incoming_.release(frames);
  }

  /// Pins the way out, or rails that share a subnet would all leave through one interface.
  bool check() override {
    const auto index = interface_.index();
    const std::uint32_t way_out = htonl(static_cast<std::uint32_t>(index.value_or(0)));
    return index &&
           setsockopt(socket_.get(), IPPROTO_IP, IP_UNICAST_IF, &way_out, sizeof way_out) == 0;
  }

  std::uint64_t kernel_drops() override {
    std::array<std::uint32_t, SK_MEMINFO_VARS> figures{};
    socklen_t size = sizeof figures;
    getsockopt(socket_.get(), SOL_SOCKET, SO_MEMINFO, figures.data(), &size);
    return figures[SK_MEMINFO_DROPS];
  }

 private:
  std::span<const Frame> copy(std::span<const Frame> frames) {
    for (std::size_t i = 0; i < frames.size(); ++i) {
      std::byte* to = &copies_[i * wire::max_frame_bytes];
      copied_[i] = {frames[i].to, {ConstBytes(to, flatten(to, {}, frames[i]))}};
    }
    return std::span(copied_).first(frames.size());
  }

  Interface interface_;
  Descriptor socket_;
  std::vector<sockaddr_in> nodes_;
  std::vector<std::byte> copies_;
  std::array<Frame, batch_frames> copied_{};
  SendBatch outgoing_;
  ReceiveBatch incoming_;
  std::optional<SegmentedSender> segmented_;
  std::optional<CoalescedReceiver> coalesced_;
};

}  // namespace

std::unique_ptr<Link> open_udp_link(const LinkOptions& options) {
  return std::make_unique<UdpLink>(options);
}

}  // namespace multiedge

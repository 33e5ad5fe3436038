// Ethernet frames through PACKET_MMAP rings.
//
// A packet socket receives one protocol into slots of one size. So single frames, which are raw,
// have one socket, and runs, which are UDP, have another for each receive queue.
#include <linux/if_ether.h>

#include <algorithm>
#include <deque>

#include "link/packet_socket.hpp"
#include "link/run_headers.hpp"
#include "link/side_by_side.hpp"

namespace multiedge {
namespace {

/// With the head of its slot, a run takes 64 KiB.
constexpr std::size_t run_packet_bytes = 65536 - Ring::slot_head_bytes;
static_assert(sizeof(RunHeaders) + wire::max_run_bytes <= run_packet_bytes);
/// The most runs in a batch. A sender may hear of their arrival before their slots are free.
constexpr std::size_t batch_runs = 4;
/// A sender's widest window holds 18 full runs. The rest is for short ones.
constexpr std::size_t most_runs_from_one = 48;

bool came_before(const tpacket2_hdr& one, const tpacket2_hdr& other) {
  return std::pair(one.tp_sec, one.tp_nsec) < std::pair(other.tp_sec, other.tp_nsec);
}

/// Takes packets from one or two rings, in the order of their arrival. A gap in a link's numbers
/// is a sign of loss, so neither ring may run ahead of the other.
class RingInlet final : public Inlet {
 public:
  /// Either may be null.
  RingInlet(PacketSocket* singles, PacketSocket* runs, Runs form)
      : singles_(singles),
        runs_(runs),
        run_batch_(form == Runs::whole ? batch_runs : batch_frames) {
    for (const PacketSocket* socket : {singles, runs}) {
      if (socket != nullptr) descriptors_.push_back(socket->get());
    }
  }

  Received receive() override {
    const bool drained = frames_.empty() && take_batch();
    Received batch = frames_.batch(drained);
    batch.had_run_headers = taken_from_ == runs_;
    return batch;
  }

  void release(std::size_t frames) override {
    frames_.release(frames);
    if (frames_.empty() && taken_slots_ != 0) taken_from_->release(std::exchange(taken_slots_, 0));
  }

  bool has_frames() override { return oldest(singles_) != nullptr || oldest(runs_) != nullptr; }

 private:
  static const tpacket2_hdr* oldest(const PacketSocket* socket) {
    return socket != nullptr ? socket->waiting(0) : nullptr;
  }

  /// Returns whether both rings were found empty.
  bool take_batch() {
    const tpacket2_hdr* run = oldest(runs_);
    if (run == nullptr && oldest(singles_) == nullptr) return true;
    if (run != nullptr && take_from(*runs_, singles_, run_batch_))
      return oldest(singles_) == nullptr;
    if (taken_slots_ != 0 || singles_ == nullptr) return false;
    if (take_from(*singles_, runs_, batch_frames)) return oldest(runs_) == nullptr;
    // A run that came in meanwhile is older than the single frame.
    if (taken_slots_ == 0) take_from(*runs_, singles_, run_batch_);
    return false;
  }

  /// Takes the packets that are older than all of `other`'s. Returns whether none is left.
  bool take_from(PacketSocket& socket, const PacketSocket* other, std::size_t most) {
    taken_from_ = &socket;
    const tpacket2_hdr* packet = nullptr;
    // `other` is looked at second, so a packet that came before this one is sure to be seen.
    for (; (packet = socket.waiting(taken_slots_)) != nullptr; ++taken_slots_) {
      const tpacket2_hdr* rival = oldest(other);
      if (taken_slots_ == most || (rival != nullptr && came_before(*rival, *packet))) break;
      socket.unpack(*packet, frames_);
    }
    // A run that its slot has cut short may have left no frame to release.
    release(0);
    return packet == nullptr;
  }

  PacketSocket* const singles_;
  PacketSocket* const runs_;
  const std::size_t run_batch_;
  ReceivedFrames frames_{most_received_frames};
  PacketSocket* taken_from_ = singles_;
  std::size_t taken_slots_ = 0;
};

class PacketLink final : public EthernetLink {
 public:
  explicit PacketLink(const LinkOptions& options)
      : EthernetLink("packet", options.nic), flows_(options.flows) {
    facts_.runs = options.runs;
    facts_.can_multicast = true;
    if (options.runs != Runs::off) {
      facts_.address = address_for_runs(facts_.address, options.runs);
      facts_.frame_bytes = std::min(interface_.mtu() - ip_and_udp_bytes, wire::max_frame_bytes);
      facts_.run_overhead_bytes = ip_and_udp_bytes;
    }
    open_sockets(options);
    const auto watched = inlets_.front().descriptors();
    descriptors_.assign(watched.begin(), watched.end());
    if (options.page_aligned_byte != 0) {
      // The pages of a ring cannot be moved, so frames come through the socket's buffer.
      staging_.emplace(ReceiveBatch::Layout{sizeof(EthernetHeader), options.page_aligned_byte});
      facts_.capacity_frames = frames_in_buffer(
          grow_buffer(singles().get(), SO_RCVBUF, options.rx_ring_bytes), facts_.frame_bytes);
    }
    checked(check() ? 0 : -1, "cannot bind a packet socket to " + options.nic);
    if (inlets_.size() > 1) share_runs_out();
  }
  ~PacketLink() override { close_side_by_side(sockets_); }

  void join(LinkAddress group) override {
    // One packet goes to all, so it may ask to be joined again only if all have slots for that.
    const auto has_small_slots = [](LinkAddress node) {
      return node == address_for_runs(mac_of(node), Runs::cut);
    };
    const bool any_cut = std::ranges::any_of(addresses_, has_small_slots);
    addresses_[destination(all_nodes)] = address_for_runs(group, any_cut ? Runs::cut : Runs::whole);
    subscribe();
  }

  Sent send(std::span<const Frame> frames) override {
    for (const Frame& frame : frames) singles().add(header_to(frame.to), {&frame, 1});
    return singles().send();
  }

  Sent send_run(std::span<const Frame> frames) override {
    const NodeId to = frames.front().to;
    PacketSocket& socket = *run_sockets().front();
    socket.add(
        run_headers(facts_.address, address_of(to), turns_[destination(to)]++ % flows_, frames),
        frames);
    return as_run(socket.send(), frames.size());
  }

  Received receive() override {
    return staging_ ? staging_->receive(singles().get()) : inlets_.front().receive();
  }
  void release(std::size_t frames) override {
    staging_ ? staging_->release(frames) : inlets_.front().release(frames);
  }

  bool has_frames() override {
    return staging_ ? Link::has_frames() : inlets_.front().has_frames();
  }

  bool check() override {
    bool up = attach(singles().get(), wire::ether_type);
    for (const auto& socket : run_sockets()) {
      // The kernel lets no member of a fanout group be bound again.
      if (shares_runs_out_) {
        clear_error(socket->get());
      } else {
        up = attach(socket->get(), ETH_P_IP) && up;
      }
    }
    subscribe();
    return up;
  }

  std::uint64_t kernel_drops() override {
    std::uint64_t drops = 0;
    for (const auto& socket : sockets_) drops += socket->drops();
    return drops;
  }

 private:
  PacketSocket& singles() const { return *sockets_.front(); }
  std::span<const std::unique_ptr<PacketSocket>> run_sockets() const {
    return std::span(sockets_).subspan(1);
  }

  /// Has the NIC accept the job's multicast address, again if the interface was replaced. While
  /// that fails, writers find that this node misses their frames, and send them another way.
  void subscribe() {
    const LinkAddress group = address_of(all_nodes);
    const std::optional<int> now = interface_.index();
    if (group == 0 || !now || *now == subscribed_interface_) return;
    packet_mreq membership{
        .mr_ifindex = *now, .mr_type = PACKET_MR_MULTICAST, .mr_alen = mac_bytes};
    std::memcpy(membership.mr_address, &group, mac_bytes);
    if (setsockopt(singles().get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &membership,
                   sizeof membership) == 0) {
      subscribed_interface_ = *now;
    }
  }

  /// For frames that arrive one by one.
  Ring ring_of_frames(const LinkOptions& options, std::size_t header_bytes) const {
    // Slots beyond these would only spread the frames over more of the cache.
    const std::size_t most =
        2 * (options.senders *
                 widest_link_window(facts_.frame_bytes, options.runs, options.have_many_threads) +
             batch_frames);
    const std::size_t slots =
        options.rx_ring_bytes / (facts_.frame_bytes + 4 * Ring::slot_head_bytes);
    return {header_bytes + facts_.frame_bytes, std::min(slots, most)};
  }

  PacketSocket::Plan plan_for_singles(const LinkOptions& options) const {
    if (options.page_aligned_byte != 0) return {};
    return {.rx = ring_of_frames(options, 0),
            .tx = options.copy_on_send ? Ring(facts_.frame_bytes, options.tx_ring_frames) : Ring()};
  }

  PacketSocket::Plan plan_for_runs(const LinkOptions& options, bool sends) const {
    PacketSocket::Plan plan{.offloads = true, .rx = ring_of_frames(options, sizeof(RunHeaders))};
    if (options.runs == Runs::whole) {
      plan.rx = {run_packet_bytes, std::min(options.rx_ring_bytes / run_packet_bytes,
                                            options.senders * most_runs_from_one + batch_runs)};
    }
    if (sends && options.copy_on_send) {
      plan.tx = {run_packet_bytes,
                 options.tx_ring_frames * facts_.frame_bytes / run_packet_bytes + 1};
    }
    return plan;
  }

  void open_sockets(const LinkOptions& options) {
    sockets_.resize(1 + (options.runs == Runs::off ? 0 : options.inlets));
    side_by_side(sockets_.size(), [&](std::size_t at) {
      sockets_[at] = std::make_unique<PacketSocket>(
          options, at == 0 ? plan_for_singles(options) : plan_for_runs(options, at == 1));
    });
    facts_.capacity_frames = singles().receive_slots();
    if (options.runs == Runs::off) inlets_.emplace_back(&singles(), nullptr, options.runs);
    for (const auto& socket : run_sockets()) {
      inlets_.emplace_back(inlets_.empty() ? &singles() : nullptr, socket.get(), options.runs);
      if (inlets_.size() > 1) more_inlets_.push_back(&inlets_.back());
    }
    if (options.runs != Runs::whole) return;
    const std::size_t slots = run_sockets().front()->receive_slots();
    facts_.capacity_runs = slots - std::min(slots, batch_runs);
    joiner_.emplace(ask_for_joined_runs());
  }

  /// Puts the sockets for runs into one fanout group, in which a flow's hash picks the socket.
  void share_runs_out() {
    const std::string failure = "cannot give " + interface_.name() + " several receive queues";
    int group = (PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_UNIQUEID) << 16;
    for (const auto& socket : run_sockets()) {
      set_option(socket->get(), SOL_PACKET, PACKET_FANOUT, group, failure);
      socklen_t size = sizeof group;
      checked(getsockopt(socket->get(), SOL_PACKET, PACKET_FANOUT, &group, &size), failure);
    }
    shares_runs_out_ = true;
  }

  const std::size_t flows_;
  /// The one for single frames, and then those for runs.
  std::vector<std::unique_ptr<PacketSocket>> sockets_;
  std::deque<RingInlet> inlets_;
  std::optional<ReceiveBatch> staging_;
  std::optional<Descriptor> joiner_;
  bool shares_runs_out_ = false;
  std::atomic<int> subscribed_interface_ = 0;
  std::array<std::uint32_t, max_destinations> turns_{};
};

}  // namespace

std::unique_ptr<Link> open_packet_link(const LinkOptions& options) {
  return std::make_unique<PacketLink>(options);
}

}  // namespace multiedge

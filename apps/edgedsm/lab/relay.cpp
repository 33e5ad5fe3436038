#include "lab/relay.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "driver/threads/placement.hpp"

namespace edgedsm::command {
namespace {

constexpr const char* relay_failure = "cannot set up the relay for --delay";
/// A `virtio_net_hdr` goes before each frame, and says whether its checksum is still to be made.
/// The kernel's header for it is not valid C++.
constexpr std::size_t offload_header_bytes = 10;
/// Room in a slot for the kernel's description of the frame, and for the Ethernet header.
constexpr std::size_t slot_head_bytes = 128;
constexpr std::size_t ring_block_bytes = std::size_t{128} << 10;
constexpr std::size_t most_ring_bytes = std::size_t{128} << 20;

template <class Value>
void set_option(const Descriptor& socket, int level, int option, const Value& value) {
  checked(::setsockopt(socket.get(), level, option, &value, sizeof value), relay_failure);
}

/// It receives nothing until it is bound.
Descriptor open_packet_socket() {
  Descriptor socket(checked(::socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), relay_failure));
  set_option(socket, SOL_PACKET, PACKET_VNET_HDR, 1);
  return socket;
}

void accept_interfaces(const Descriptor& socket, std::uint32_t first, std::uint32_t end) {
  std::array<sock_filter, 5> code{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_IFINDEX)),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first, 0, 2),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, end, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
      BPF_STMT(BPF_RET | BPF_K, 0),
  }};
  set_option(socket, SOL_SOCKET, SO_ATTACH_FILTER, sock_fprog{code.size(), code.data()});
}

}  // namespace

Relay::Relay(Plan plan)
    : plan_(std::move(plan)),
      receiver_(open_packet_socket()),
      sender_(open_packet_socket()),
      stop_bell_(checked(::eventfd(0, EFD_CLOEXEC), relay_failure)) {
  open_ring();
  accept_interfaces(receiver_, plan_.first_source, plan_.first_source + plan_.destinations.size());
  set_option(receiver_, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
  const sockaddr_ll everywhere{.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL)};
  checked(
      ::bind(receiver_.get(), reinterpret_cast<const sockaddr*>(&everywhere), sizeof everywhere),
      relay_failure);
  thread_ = std::thread(&Relay::run, this);
}

void Relay::open_ring() {
  slot_bytes_ = TPACKET_ALIGN(slot_head_bytes + plan_.mtu);
  const std::size_t slots_in_block = ring_block_bytes / slot_bytes_;
  const std::size_t blocks =
      std::min(plan_.frames / slots_in_block + 1, most_ring_bytes / ring_block_bytes);
  slots_ = blocks * slots_in_block;
  set_option(receiver_, SOL_PACKET, PACKET_VERSION, int{TPACKET_V2});
  set_option(receiver_, SOL_PACKET, PACKET_RX_RING,
             tpacket_req{.tp_block_size = ring_block_bytes,
                         .tp_block_nr = static_cast<unsigned>(blocks),
                         .tp_frame_size = static_cast<unsigned>(slot_bytes_),
                         .tp_frame_nr = static_cast<unsigned>(slots_)});
  ring_ = std::make_unique<multiedge::Mapping>(blocks * ring_block_bytes, relay_failure,
                                               receiver_.get());
}

tpacket2_hdr& Relay::slot(std::size_t number) const {
  const std::size_t slots_in_block = ring_block_bytes / slot_bytes_;
  return *reinterpret_cast<tpacket2_hdr*>(ring_->data() +
                                          number / slots_in_block * ring_block_bytes +
                                          number % slots_in_block * slot_bytes_);
}

void Relay::run() {
  pthread_setname_np(pthread_self(), "lab-relay");
  // By default the kernel may let a timer be 50 µs late.
  ::prctl(PR_SET_TIMERSLACK, 1UL);
  multiedge::ask_for_short_slices();
  for (std::size_t next = 0; !stopped_;) {
    tpacket2_hdr& frame = slot(next);
    // Acquire and release: the kernel fills a slot before it hands it over, and reuses it after.
    const std::atomic_ref owner(frame.tp_status);
    if ((owner.load(std::memory_order_acquire) & TP_STATUS_USER) == 0) {
      await_frame();
      continue;
    }
    hold(frame);
    if (stopped_) return;
    forward(frame);
    owner.store(TP_STATUS_KERNEL, std::memory_order_release);
    next = (next + 1) % slots_;
  }
}

void Relay::await_frame() const {
  std::array<pollfd, 2> watched{{{receiver_.get(), POLLIN, 0}, {stop_bell_.get(), POLLIN, 0}}};
  ::poll(watched.data(), watched.size(), -1);
}

void Relay::hold(const tpacket2_hdr& frame) {
  using namespace std::chrono;
  // The kernel stamps frames with the time of day, which may be set back meanwhile.
  const nanoseconds age =
      system_clock::now().time_since_epoch() - seconds(frame.tp_sec) - nanoseconds(frame.tp_nsec);
  auto now = steady_clock::now();
  const auto due = now + plan_.delay - std::max(age, 0ns);
  for (; now < due && !stopped_; now = steady_clock::now()) {
    const nanoseconds nap = due - now - shortest_delay;
    if (nap <= 0ns) continue;
    const timespec limit{.tv_sec = nap / 1s, .tv_nsec = (nap % 1s).count()};
    pollfd bell{stop_bell_.get(), POLLIN, 0};
    ::ppoll(&bell, 1, &limit, nullptr);
  }
  ++frames_;
  lateness_ += std::max<nanoseconds>(now - due, 0ns);
}

void Relay::forward(const tpacket2_hdr& frame) const {
  const auto* start = reinterpret_cast<const std::byte*>(&frame);
  const auto& from = *reinterpret_cast<const sockaddr_ll*>(start + TPACKET_ALIGN(sizeof frame));
  const Destination& destination = plan_.destinations[from.sll_ifindex - plan_.first_source];
  if (std::memcmp(from.sll_addr, destination.station.data(), ETH_ALEN) == 0) return;
  const sockaddr_ll to{
      .sll_family = AF_PACKET, .sll_protocol = from.sll_protocol, .sll_ifindex = destination.index};
  // If the node has taken its interface down, this fails and the frame is lost, as on a cable.
  ::sendto(sender_.get(), start + frame.tp_mac - offload_header_bytes,
           offload_header_bytes + frame.tp_snaplen, 0, reinterpret_cast<const sockaddr*>(&to),
           sizeof to);
}

void Relay::stop() {
  if (!thread_.joinable()) return;
  stopped_ = true;
  ::eventfd_write(stop_bell_.get(), 1);
  thread_.join();
}

std::string Relay::finish() {
  stop();
  tpacket_stats counted{};
  socklen_t bytes = sizeof counted;
  checked(::getsockopt(receiver_.get(), SOL_PACKET, PACKET_STATISTICS, &counted, &bytes),
          "cannot read the relay's counters");
  if (counted.tp_drops != 0) {
    return fmt::format("the relay holds {} frames at once, and lost {} more", slots_,
                       counted.tp_drops);
  }
  if (frames_ == 0 || lateness_ / frames_ <= plan_.delay / 4) return {};
  return fmt::format(
      "the relay let frames go {:.0f} µs late on average; it needs a core that is free",
      std::chrono::duration<double, std::micro>(lateness_ / frames_).count());
}

}  // namespace edgedsm::command

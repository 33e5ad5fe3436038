#include "driver/wiring/survey.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <stdexcept>

#include "driver/job/control.hpp"
#include "link/interface.hpp"
#include "link/run_headers.hpp"
#include "link/secrets.hpp"
#include "link/shared_nic.hpp"
#include "settings/lists.hpp"
#include "wire/format.hpp"

namespace multiedge {
namespace {

using namespace std::chrono_literals;
using End = Wiring::End;

/// How long a round listens, by the number of rounds before it that brought nothing new. The
/// longest outlasts the second after which Linux asks again for a neighbour's address.
constexpr std::array listening_times{2ms, 10ms, 50ms, 250ms, 1000ms};
/// Where the NICs' own size does not get through, these MTUs are tried.
constexpr std::array<std::size_t, 7> common_mtus{8500, 4000, 1500, 1450, 1400, 1280, 640};

/// Zeros follow, up to `bytes`.
struct Probe {
  std::uint16_t magic = 0x504D;  // "MP"
  std::uint16_t bytes = 0;
  std::uint8_t from_node = 0;
  std::uint8_t from_nic = 0;
  std::uint8_t to_node = 0;
  std::uint8_t to_nic = 0;
  /// Tells this survey's probes from all others.
  Job::Key proof{};
};

std::string host_name() {
  if (const char* name = std::getenv(control::host_variable)) return name;
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

struct Datagram {
  ConstBytes bytes;
  /// The index of the interface through which it came in.
  int interface;
};

/// From a socket with IP_PKTINFO. Nothing if none waits.
std::optional<Datagram> receive_datagram(int socket, Bytes buffer) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in_pktinfo))> option{};
  iovec part{buffer.data(), buffer.size()};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = option.data(),
                 .msg_controllen = option.size()};
  const ssize_t received = recvmsg(socket, &message, MSG_DONTWAIT);
  if (received < 0) return std::nullopt;
  in_pktinfo arrival{};
  if (cmsghdr* header = CMSG_FIRSTHDR(&message)) {
    std::memcpy(&arrival, CMSG_DATA(header), sizeof arrival);
  }
  return Datagram{buffer.first(static_cast<std::size_t>(received)), arrival.ipi_ifindex};
}

class Surveyor {
 public:
  Surveyor(Job& job, const Config& config)
      : job_(job), self_(index(job.self())), udp_(config.link_type == "udp") {
    exchange_cards(open_links(config));
    proof_ = derive(job.share_key(), Purpose::probe);
  }

  /// Every node sees the same answers, so all stop after the same round.
  Wiring run() {
    for (std::size_t idle = 0; idle < listening_times.size();) {
      send_probes();
      listen(listening_times[idle]);
      idle = exchange_findings() ? 0 : idle + 1;
      const Wiring::Rails rails = wiring_.rails();
      if (rails.problem.empty() && rails.frame_bytes >= full_bytes_) break;
    }
    return std::move(wiring_);
  }

 private:
  /// Gives this node's card: its host, its identity, and four fields a NIC.
  std::vector<std::string> open_links(const Config& config) {
    std::vector<std::string> card{host_name(), network_identity()};
    for (const std::string& nic : parse_nics(config.nics)) {
      // Without rings, which are slow to set up.
      const LinkOptions options{.nic = nic,
                                .rx_ring_bytes = static_cast<std::size_t>(config.rx_ring_bytes),
                                .page_aligned_byte = sizeof(Probe),
                                .raw_helper = config.raw_helper};
      const Link& link = *links_.emplace_back(open_link(config.link_type, options));
      const Link::Facts& facts = link.facts();
      if (udp_) {
        const int on = 1;
        checked(setsockopt(link.descriptors()[0], IPPROTO_IP, IP_PKTINFO, &on, sizeof on),
                "cannot ask where datagrams come in");
        interfaces_.push_back(Interface(nic).index().value_or(0));
      }
      const std::size_t frame_bytes = std::min<std::size_t>(facts.frame_bytes, config.frame_bytes);
      card.insert(card.end(), {nic, std::to_string(frame_bytes), std::to_string(facts.address),
                               std::to_string(udp_ ? Interface(nic).ipv4_subnet() : 0)});
    }
    return card;
  }

  void exchange_cards(const std::vector<std::string>& own) {
    constexpr std::size_t head_fields = 2;
    constexpr std::size_t nic_fields = 4;
    for (const std::string& packed : job_.exchange(control::pack(own))) {
      const std::vector<std::string> card = control::unpack(packed);
      if (card.size() != own.size()) {
        throw std::runtime_error(fmt::format(
            "host {} names {} interfaces and host {} names {}; every host needs as many", own[0],
            links_.size(), card.at(0), (card.size() - head_fields) / nic_fields));
      }
      Wiring::Node& node = wiring_.nodes.emplace_back(Wiring::Node{card[0]});
      identities_.push_back(card[1]);
      addresses_.emplace_back();
      for (std::size_t at = head_fields; at < card.size(); at += nic_fields) {
        node.nics.push_back({card[at], std::stoul(card[at + 1]), std::stoull(card[at + 3])});
        addresses_.back().push_back(std::stoull(card[at + 2]));
      }
      node.heard.resize(job_.nodes() * links_.size() * links_.size());
      node.strayed.resize(node.heard.size());
    }
    full_bytes_ = wiring_.least_frame_bytes();
    found_ = wiring_.nodes[self_].heard;
    strayed_ = wiring_.nodes[self_].strayed;
    // Nodes that share an Ethernet NIC will meet on loopback instead.
    for (std::size_t node = 0; node < job_.nodes(); ++node) {
      if (!is_here(node)) continue;
      for (std::size_t nic = 0; nic < links_.size(); ++nic) {
        for (std::size_t mine = 0; mine < links_.size(); ++mine) {
          if (addresses_[node][nic] == addresses_[self_][mine])
            note({node, nic}, mine, full_bytes_);
        }
      }
    }
  }

  bool is_here(std::size_t node) const { return identities_[node] == identities_[self_]; }

  void note(End from, std::size_t own_nic, std::size_t bytes) {
    std::uint16_t& best = found_[wiring_.slot(from, own_nic)];
    best = std::max(best, static_cast<std::uint16_t>(bytes));
  }

  void send_probes() {
    for (std::size_t theirs = 0; theirs < links_.size(); ++theirs) {
      std::vector<LinkAddress> addresses;
      addresses.reserve(addresses_.size());
      for (const auto& node : addresses_) addresses.push_back(node[theirs]);
      for (std::size_t own = 0; own < links_.size(); ++own) {
        links_[own]->connect(addresses);
        // Each node starts with the next, so that they do not all send to one at once.
        for (std::size_t step = 1; step < job_.nodes(); ++step) {
          probe({self_, own}, {(self_ + step) % job_.nodes(), theirs});
        }
        take_arrivals();
      }
    }
  }

  void probe(End from, End to) {
    const std::size_t known = wiring_.heard(from, to);
    if (known >= full_bytes_) return;
    send(from, to, full_bytes_);
    if (known == 0) return send(from, to, sizeof(Probe));
    for (const std::size_t mtu : common_mtus) {
      const std::size_t bytes = mtu - (udp_ ? ip_and_udp_bytes : 0);
      if (known < bytes && bytes < full_bytes_) send(from, to, bytes);
    }
  }

  void send(End from, End to, std::size_t bytes) {
    const auto narrow = [](std::size_t number) { return static_cast<std::uint8_t>(number); };
    const Probe probe{.bytes = static_cast<std::uint16_t>(bytes),
                      .from_node = narrow(from.node),
                      .from_nic = narrow(from.nic),
                      .to_node = narrow(to.node),
                      .to_nic = narrow(to.nic),
                      .proof = proof_};
    const Link::Frame frame{node_id(to.node),
                            {wire::bytes_of(probe), wire::padding(bytes - sizeof probe)}};
    // One that the link does not take is like one that is lost: the next round sends it again.
    links_[from.nic]->send({&frame, 1});
  }

  void listen(std::chrono::milliseconds time) {
    std::vector<pollfd> polled;
    polled.reserve(links_.size());
    for (const auto& link : links_) polled.push_back({link->descriptors()[0], POLLIN, 0});
    const auto until = std::chrono::steady_clock::now() + time;
    while (std::chrono::steady_clock::now() < until) {
      poll(polled.data(), polled.size(), 1);
      take_arrivals();
    }
  }

  void take_arrivals() {
    // This many rounds empty any socket's buffer, yet the loop ends if strangers flood the link.
    constexpr std::size_t most_batches = 1024;
    for (std::size_t own = 0; own < links_.size(); ++own) {
      for (std::size_t batches = 0; batches < most_batches; ++batches) {
        if (!(udp_ ? take_datagrams(own) : take_frames(own))) break;
      }
    }
  }

  /// These two take a batch, and give whether more may be waiting.
  bool take_frames(std::size_t own) {
    const Link::Received batch = links_[own]->receive();
    for (const ConstBytes frame : batch.frames) take(frame, own, false);
    links_[own]->release(batch.frames.size());
    return !batch.drained && !batch.frames.empty();
  }

  bool take_datagrams(std::size_t own) {
    std::array<std::byte, wire::max_frame_bytes> buffer;
    for (std::size_t count = 0; count < Link::batch_frames; ++count) {
      const auto datagram = receive_datagram(links_[own]->descriptors()[0], buffer);
      if (!datagram) return false;
      take(datagram->bytes, own, datagram->interface != interfaces_[own]);
    }
    return true;
  }

  void take(ConstBytes frame, std::size_t own, bool by_another_nic) {
    if (frame.size() < sizeof(Probe)) return;
    const auto probe = wire::load<Probe>(frame.data());
    // A switch floods a frame for an address that it does not know, so it may be another NIC's.
    if (probe.proof == proof_ && probe.to_node == self_ && probe.to_nic == own &&
        probe.from_node < job_.nodes() && probe.from_nic < links_.size() &&
        probe.bytes <= frame.size()) {
      const End from{probe.from_node, probe.from_nic};
      note(from, own, probe.bytes);
      // Frames from this same host cross no NIC at all.
      if (by_another_nic && !is_here(from.node)) strayed_[wiring_.slot(from, own)] = 1;
    }
  }

  /// Gives whether any node has heard something new.
  bool exchange_findings() {
    const std::size_t bytes = found_.size() * sizeof found_[0];
    std::string own(reinterpret_cast<const char*>(found_.data()), bytes);
    own.append(strayed_.begin(), strayed_.end());
    const auto all = job_.exchange(own);
    bool news = false;
    for (std::size_t node = 0; node < all.size(); ++node) {
      if (all[node].size() != own.size()) {
        throw std::runtime_error(fmt::format("node {} is at another step of the job", node));
      }
      std::uint16_t* heard = wiring_.nodes[node].heard.data();
      news = news || std::memcmp(heard, all[node].data(), bytes) != 0;
      std::memcpy(heard, all[node].data(), bytes);
      std::memcpy(wiring_.nodes[node].strayed.data(), &all[node][bytes], strayed_.size());
    }
    return news;
  }

  Job& job_;
  std::size_t self_;
  bool udp_;
  std::vector<std::unique_ptr<Link>> links_;
  /// For UDP, the index of each link's interface.
  std::vector<int> interfaces_;
  /// By node; equal for those on one host.
  std::vector<std::string> identities_;
  /// By node, then by NIC.
  std::vector<std::vector<LinkAddress>> addresses_;
  std::size_t full_bytes_ = 0;
  Job::Key proof_{};
  /// This node's `heard` and `strayed`, with what has come since the last exchange.
  std::vector<std::uint16_t> found_;
  std::vector<std::uint8_t> strayed_;
  Wiring wiring_;
};

}  // namespace

Wiring survey(Job& job, const Config& config) { return Surveyor(job, config).run(); }

}  // namespace multiedge

// Raw Ethernet frames through libpcap: a system call for each frame sent, and a copy on each side.
#include <fmt/core.h>
#include <linux/if_ether.h>
#include <pcap/pcap.h>

#include <mutex>
#include <stdexcept>

#include "link/batches.hpp"
#include "link/interface.hpp"
#include "wire/format.hpp"

namespace multiedge {
namespace {

class PcapLink final : public EthernetLink {
 public:
  explicit PcapLink(const LinkOptions& options)
      : EthernetLink("pcap", options.nic),
        slot_bytes_(sizeof(EthernetHeader) + facts_.frame_bytes),
        incoming_(batch_frames * slot_bytes_),
        outgoing_(slot_bytes_) {
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    capture_.reset(pcap_create(options.nic.c_str(), error.data()));
    if (!capture_) fail(error.data());
    pcap_t* capture = capture_.get();
    pcap_set_snaplen(capture, static_cast<int>(slot_bytes_));
    pcap_set_immediate_mode(capture, 1);
    pcap_set_buffer_size(capture, static_cast<int>(options.rx_ring_bytes));
    if (pcap_activate(capture) < 0) fail(pcap_geterr(capture));
    if (pcap_setnonblock(capture, 1, error.data()) < 0) fail(error.data());
    set_filter();
    descriptors_ = {pcap_get_selectable_fd(capture)};
    // libpcap rounds its slots up, to a power of two at worst.
    facts_.capacity_frames = options.rx_ring_bytes / std::bit_ceil(slot_bytes_ + 128);
    grow_buffer(descriptors_[0], SO_SNDBUF, options.rx_ring_bytes);
  }

  Sent send(std::span<const Frame> frames) override {
    for (std::size_t i = 0; i < frames.size(); ++i) {
      const std::size_t bytes = flatten(outgoing_.data(), header_to(frames[i].to), frames[i]);
      const std::lock_guard lock(mutex_);
      if (pcap_inject(capture_.get(), outgoing_.data(), bytes) < 0) return {i, obstacle_of(errno)};
    }
    return {frames.size(), Obstacle::none};
  }

  Received receive() override {
    if (!waiting_.empty()) return {waiting_, false};
    waiting_ = std::span(frames_).first(0);
    const std::lock_guard lock(mutex_);
    const bool failed = pcap_dispatch(capture_.get(), batch_frames, &PcapLink::keep,
                                      reinterpret_cast<u_char*>(this)) < 0;
    // libpcap asks for a timeout once it has seen the interface go down.
    const bool down = pcap_get_required_select_timeout(capture_.get()) != nullptr;
    return {waiting_, waiting_.size() < batch_frames, failed || down};
  }

  void release(std::size_t frames) override { waiting_ = waiting_.subspan(frames); }
  bool check() override { return attach(descriptors_[0], ETH_P_ALL); }

  std::uint64_t kernel_drops() override {
    pcap_stat figures{};
    const std::lock_guard lock(mutex_);
    pcap_stats(capture_.get(), &figures);
    return figures.ps_drop;
  }

 private:
  struct Close {
    void operator()(pcap_t* capture) const { pcap_close(capture); }
  };

  [[noreturn]] void fail(const char* cause) const {
    throw std::runtime_error(
        fmt::format("libpcap cannot open {}: {}; it needs CAP_NET_RAW in the program itself, "
                    "unlike --link-type packet and udp",
                    interface_.name(), cause));
  }

  void set_filter() {
    // Not "inbound": libpcap filters the first frame itself, and then drops it for lack of that
    // bit.
    std::string filter = fmt::format("ether proto {:#x} and not ether src ", wire::ether_type);
    for (const std::byte octet : wire::bytes_of(facts_.address).first(6)) {
      filter += fmt::format("{:02x}:", static_cast<unsigned>(octet));
    }
    filter.pop_back();
    bpf_program program{};
    if (pcap_compile(capture_.get(), &program, filter.c_str(), 1, PCAP_NETMASK_UNKNOWN) < 0) {
      fail(pcap_geterr(capture_.get()));
    }
    const int result = pcap_setfilter(capture_.get(), &program);
    pcap_freecode(&program);
    if (result < 0) fail(pcap_geterr(capture_.get()));
  }

  static void keep(u_char* user, const pcap_pkthdr* head, const u_char* bytes) {
    auto& link = *reinterpret_cast<PcapLink*>(user);
    const ConstBytes whole =
        std::as_bytes(std::span(bytes, std::min<std::size_t>(head->caplen, link.slot_bytes_)));
    const ConstBytes frame = whole.subspan(std::min(sizeof(EthernetHeader), whole.size()));
    const std::size_t count = link.waiting_.size();
    std::byte* slot = &link.incoming_[count * link.slot_bytes_];
    wire::put(slot, frame);
    link.frames_[count] = {slot, frame.size()};
    link.waiting_ = std::span(link.frames_).first(count + 1);
  }

  const std::size_t slot_bytes_;
  std::mutex mutex_;  ///< a capture handle is for one thread at a time
  std::unique_ptr<pcap_t, Close> capture_;
  std::vector<std::byte> incoming_;
  std::vector<std::byte> outgoing_;
  std::array<ConstBytes, batch_frames> frames_{};
  std::span<const ConstBytes> waiting_;
};

}  // namespace

std::unique_ptr<Link> open_pcap_link(const LinkOptions& options) {
  return std::make_unique<PcapLink>(options);
}

}  // namespace multiedge

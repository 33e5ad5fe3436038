#include "profile/capture.hpp"

#include <fmt/core.h>
#include <net/ethernet.h>
#include <netinet/in.h>
#include <pcap/pcap.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "multiedge/types.hpp"
#include "profile/post_reader.hpp"

namespace edgedsm::command {
namespace {

constexpr std::uint16_t multiedge_ether_type = 0x88B5;
constexpr std::int64_t giga = 1'000'000'000;

/// Made up, so that every link type and every cluster looks alike: 02:00:00:00:LINK:NODE.
ether_header ethernet_header(std::uint8_t from, std::uint16_t to, std::uint8_t link) {
  // Multicast goes to 03:00:00:00:LINK:FF.
  const std::uint8_t first = multiedge::NodeId{to} == multiedge::all_nodes ? 3 : 2;
  return {{first, 0, 0, 0, link, static_cast<std::uint8_t>(to)},
          {2, 0, 0, 0, link, from},
          htons(multiedge_ether_type)};
}

}  // namespace

void Capture::take(std::size_t node, std::string_view post) {
  const auto head = take_record<multiedge::CapturedFrame>(post);
  if (lost_frames_ == 0) {
    if (frames_.size() == max_frames || spooled_bytes_ + post.size() > max_bytes) {
      cause_of_loss_ = fmt::format("the limit is {} frames or {} GiB", max_frames, max_bytes >> 30);
    } else if (const ssize_t written = ::write(spool_.get(), post.data(), post.size());
               written != std::ssize(post)) {
      cause_of_loss_ = std::strerror(written < 0 ? errno : ENOSPC);
    } else {
      frames_.push_back({head, spooled_bytes_, static_cast<std::uint32_t>(post.size()),
                         static_cast<std::uint16_t>(node)});
      spooled_bytes_ += post.size();
      return;
    }
  }
  ++lost_frames_;
}

void Capture::write(std::FILE* stream) {
  std::array<u_char, sizeof(ether_header) + multiedge::max_post_bytes> packet{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> format(
      pcap_open_dead_with_tstamp_precision(DLT_EN10MB, packet.size(), PCAP_TSTAMP_PRECISION_NANO),
      pcap_close);
  // Closing the dumper would close the stream, which is the caller's.
  pcap_dumper_t* dumper = format != nullptr ? pcap_dump_fopen(format.get(), stream) : nullptr;
  if (dumper == nullptr) throw std::runtime_error("--pcap: libpcap cannot begin the file");

  std::ranges::sort(frames_, {},
                    [](const Frame& frame) { return std::pair(frame.head.time_ns, frame.offset); });
  for (const Frame& frame : frames_) {
    const ether_header ethernet = ethernet_header(frame.from, frame.head.to, frame.head.link);
    std::memcpy(packet.data(), &ethernet, sizeof ethernet);
    if (::pread(spool_.get(), packet.data() + sizeof ethernet, frame.bytes,
                static_cast<off_t>(frame.offset)) != frame.bytes) {
      throw std::runtime_error("--pcap: cannot read the frames back");
    }
    const auto bytes = static_cast<bpf_u_int32>(sizeof ethernet + frame.bytes);
    const pcap_pkthdr header{{frame.head.time_ns / giga, frame.head.time_ns % giga}, bytes, bytes};
    pcap_dump(reinterpret_cast<u_char*>(dumper), &header, packet.data());
  }
}

std::string Capture::loss() const {
  if (lost_frames_ == 0) return {};
  return fmt::format("--pcap: the last {} frames are left out: {}", lost_frames_, cause_of_loss_);
}

}  // namespace edgedsm::command

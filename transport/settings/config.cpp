#include "multiedge/config.hpp"

#include <fmt/core.h>

#include <charconv>
#include <stdexcept>

#include "multiedge/types.hpp"
#include "settings/lists.hpp"
#include "wire/format.hpp"

namespace multiedge {
namespace {

constexpr std::int64_t kibi = 1024;

std::vector<std::string> split_by_link(std::string_view list) {
  std::vector<std::string> items;
  if (list.empty()) return items;
  for (const std::string_view item : comma_separated(list)) {
    if (item.empty()) throw std::invalid_argument("expected an item between every two commas");
    items.emplace_back(item);
  }
  if (items.size() > max_links) {
    throw std::invalid_argument(fmt::format("expected at most {} links", max_links));
  }
  return items;
}

}  // namespace

std::vector<std::string> parse_nics(std::string_view list) { return split_by_link(list); }

std::vector<double> parse_weights(std::string_view list) {
  std::vector<double> weights;
  for (const std::string& item : split_by_link(list)) {
    double weight = 0;
    const auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), weight);
    if (error != std::errc() || end != item.data() + item.size() ||
        !(weight >= 1e-3 && weight <= 1e9)) {
      throw std::invalid_argument("expected numbers from 0.001 to 1e9, separated by commas");
    }
    weights.push_back(weight);
  }
  return weights;
}

std::vector<Setting> Config::settings() {
  return {
      Setting::choice("link-type", link_type, {"packet", "pcap", "udp"},
                      "how frames reach a NIC: PACKET_MMAP rings, libpcap or UDP"),
      Setting::text("nics", nics,
                    "the network interfaces to use, separated by commas; each is one link",
                    [](std::string_view list) { parse_nics(list); }),
      Setting::toggle("probe-links", probe_links,
                      "on a real cluster, find which NICs reach which; off trusts their order"),
      Setting::integer("frame-bytes", frame_bytes, wire::min_frame_limit, wire::max_frame_bytes,
                       "the largest frame to send, in bytes, even if the MTUs allow more"),
      Setting::toggle("secure", secure,
                      "authenticate and encrypt every frame, with AES-256-GCM; in the lab, off "
                      "unless it is given"),
      Setting::choice(
          "runs", runs, {"auto", "whole", "cut", "off"},
          "hand the kernel several frames as one large packet; whole and cut say whether such "
          "packets arrive in one piece or as single frames, and auto finds that out"),
      Setting::integer("flows", flows, 0, 256,
                       "how many UDP source ports a link uses in turn, which spreads its traffic "
                       "over bonded interfaces and receive queues; 0 picks 16 for a bond or for "
                       "several threads on a link, and otherwise 1"),
      Setting::toggle("udp-offload", udp_offload,
                      "off makes UDP links send single frames, as --runs off does"),
      Setting::toggle("multicast", multicast,
                      "send writes to all nodes by Ethernet multicast; off sends them down a tree"),
      Setting::text(
          "raw-helper", raw_helper,
          "program with CAP_NET_RAW that opens packet sockets; default: the installed one"),
      Setting::choice("ordering", ordering, {"relaxed", "strict"},
                      "strict performs all operations in the order of their issue; relaxed orders "
                      "them only at fences"),
      Setting::choice("scheduler", scheduler, {"srr", "wsrr", "wd", "sampled"},
                      "how frames are spread over links: round robin, weighted round robin, "
                      "least queued bytes over weight, or by times measured at start"),
      Setting::text("weights", weights,
                    "the links' relative speeds, separated by commas; default: the NICs' own",
                    [](std::string_view list) { parse_weights(list); }),
      Setting::integer("threads", threads, 1, 1024, "threads that compute on each node"),
      Setting::choice("progress", progress, {"adaptive", "interrupt", "poll"},
                      "how threads wait for frames: spin briefly and then sleep, always sleep, "
                      "or never sleep"),
      Setting::integer("spin-us", spin_us, 0, 1000000,
                       "microseconds without a frame after which adaptive progress sleeps"),
      Setting::integer("burst-us", burst_us, 0, 10000,
                       "microseconds that back-to-back small writes may wait to share frames"),
      Setting::integer("receive-threads", receive_threads, 1, 32,
                       "service threads that take frames from the links, which they may share"),
      Setting::integer("send-threads", send_threads, 0, 32,
                       "threads that help to send large operations"),
      Setting::toggle("bind-threads", bind_threads,
                      "bind threads to cores near the NICs, if the host has a core for each"),
      Setting::choice("copy-mode", copy_mode, {"cp", "gather", "map", "nocp"},
                      "how the payload moves: cp copies it at both ends, gather only at the "
                      "receiver, and map also remaps whole pages there; nocp DROPS the payload of "
                      "large writes, to give netbench an upper bound"),
      Setting::toggle("any-address", any_address,
                      "let peers read and write addresses outside every registered region"),
      Setting::integer("window-frames", window_frames, 4, 1024,
                       "the most frames in flight to one peer"),
      Setting::integer("rx-ring-bytes", rx_ring_bytes, 256 * kibi, kibi * kibi * kibi,
                       "largest size of each link's receive ring"),
      Setting::integer("tx-ring-frames", tx_ring_frames, 2, 16 * kibi,
                       "slots in each link's transmit ring, which --copy-mode cp uses"),
      Setting::integer(
          "queue-bytes", queue_bytes, 4 * kibi * kibi, kibi * kibi * kibi * kibi,
          "the most memory for a node's queued operations; a sender waits when it is used up"),
      Setting::real("peer-timeout", peer_timeout_s, 0.1, 86400,
                    "seconds without an answer after which a peer is lost"),
  };
}

}  // namespace multiedge

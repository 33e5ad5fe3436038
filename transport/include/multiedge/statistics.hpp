// The transport's counters. Operations of a node on itself are in none of them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "multiedge/types.hpp"

namespace multiedge {

/// Every frame sent is one of the first five kinds.
struct NetworkCounters {
  std::uint64_t data_frames = 0;           ///< with operations or replies, sent the first time
  std::uint64_t retransmitted_frames = 0;  ///< data frames sent again
  std::uint64_t ack_frames = 0;            ///< reports that only acknowledge
  std::uint64_t nack_frames = 0;           ///< reports sent because a link lost a frame
  std::uint64_t probe_frames = 0;          ///< reports that ask for an answer

  std::uint64_t out_of_order_frames = 0;    ///< data frames that arrived before an earlier one
  std::uint64_t out_of_order_distance = 0;  ///< their distances from the oldest missing, summed
  std::uint64_t held_frames = 0;            ///< arrived early and were copied to wait at a fence
  std::uint64_t duplicate_frames = 0;       ///< data frames that had arrived before
  std::uint64_t corrupt_frames = 0;         ///< for this node, but damaged or malformed
  std::uint64_t foreign_frames = 0;         ///< junk, or for another node, job or rail

  std::uint64_t payload_bytes = 0;  ///< callers' bytes sent: writes, messages and replies, once
  std::uint64_t wire_bytes = 0;     ///< the sum of the links' `tx_bytes`
  std::uint64_t fenced_ops = 0;     ///< operations issued with a fence; all, if ordering is strict
  std::uint64_t unfenced_ops = 0;

  std::uint64_t wakeups = 0;          ///< times a sleeping thread woke: the next three, summed
  std::uint64_t receive_wakeups = 0;  ///< and found frames
  std::uint64_t send_wakeups = 0;     ///< and only sent frames
  std::uint64_t other_wakeups = 0;    ///< for a timer, for `wake`, or for nothing

  std::uint64_t link_failures = 0;      ///< times a link to a peer was given up
  std::uint64_t link_readmissions = 0;  ///< times one was taken back
  std::uint64_t remapped_bytes = 0;     ///< delivered by moving pages, in copy mode `map`
  std::uint64_t discarded_bytes = 0;    ///< NOT delivered, in copy mode `nocp`

  std::uint64_t service_cpu_ns = 0;  ///< all CPU time of the service threads
  std::uint64_t caller_cpu_ns = 0;   ///< other threads', in passes that moved frames; sampled

  std::uint64_t to_all_bytes = 0;  ///< callers' bytes in writes to all, once; not `payload_bytes`
  std::uint64_t multicast_frames = 0;  ///< the data frames that took their parts to every node
  std::uint64_t repaired_parts = 0;    ///< parts sent again, to a node that had missed them
  std::uint64_t relayed_parts = 0;     ///< other nodes' parts passed on down the tree

  /// `payload_bytes`, by tag.
  std::array<std::uint64_t, tags> tagged_bytes{};

  NetworkCounters& operator+=(const NetworkCounters& other);
};

/// Frames and bytes are those that a wire carries: each frame of a run counts, with its headers.
struct LinkCounters {
  std::string_view type;
  std::uint64_t tx_frames = 0;  ///< taken by the kernel
  std::uint64_t rx_frames = 0;  ///< handed over by the kernel, whatever they held
  std::uint64_t tx_bytes = 0;
  std::uint64_t rx_bytes = 0;
  std::uint64_t kernel_drops = 0;   ///< frames that found the receive ring or buffer full
  std::uint64_t tx_drops = 0;       ///< frames that the kernel would not take
  std::uint64_t tx_batches = 0;     ///< batches offered to the kernel: a system call each, bar pcap
  std::uint64_t tx_runs = 0;        ///< packets of several frames that the kernel took
  std::uint64_t rx_runs = 0;        ///< and that it handed over
  std::uint64_t tx_run_frames = 0;  ///< the frames in those packets
  std::uint64_t rx_run_frames = 0;
  std::string_view runs =
      "off";  ///< `whole`, `cut` or `off`: the `runs` setting, as it took effect
};

/// A plain value of fixed size, so a callback can take one.
struct Statistics {
  NetworkCounters network;
  std::size_t link_count = 0;
  std::array<LinkCounters, max_links> links{};
  std::size_t node_count = 0;
  /// `payload_bytes`, by the node that they went to.
  std::array<std::uint64_t, max_nodes> bytes_to{};

  /// What was counted since `earlier`.
  Statistics operator-(const Statistics& earlier) const;
  /// `{"network": {"data_frames": ...}, "links": [{"type": ..., "tx_frames": ...}], "bytes_to":
  /// []}`
  std::string json() const;
};

}  // namespace multiedge

// The transport's run-time settings.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "multiedge/setting.hpp"

namespace multiedge {

/// `settings()` says what each field means and which values it takes.
struct Config {
  std::string link_type = "packet";
  /// Interface names, separated by commas; a link each. No default picks one. A UDP link may name
  /// an interface more than once, as in `lo,lo`.
  std::string nics;
  bool probe_links = true;
  std::int64_t frame_bytes = 9000;
  /// `edgedsm run` turns it off in the lab, which is private.
  bool secure = true;
  std::string runs = "auto";
  bool udp_offload = true;
  /// Zero: as many as the NIC and the receive threads can use.
  std::int64_t flows = 0;
  bool multicast = true;
  /// Empty: the one that is installed with the library.
  std::string raw_helper;
  std::string ordering = "relaxed";
  std::string scheduler = "wd";
  /// The links' relative speeds, separated by commas. Empty: what the NICs report.
  std::string weights;
  /// Threads of this node that compute, which the placement leaves cores for.
  std::int64_t threads = 1;

  std::string progress = "adaptive";
  std::int64_t spin_us = 1000;
  std::int64_t burst_us = 200;
  std::int64_t receive_threads = 1;
  std::int64_t send_threads = 0;
  bool bind_threads = true;
  std::string copy_mode = "gather";
  bool any_address = false;

  std::int64_t window_frames = 1024;
  std::int64_t rx_ring_bytes = std::int64_t{8} << 20;
  std::int64_t tx_ring_frames = 128;
  std::int64_t queue_bytes = std::int64_t{16} << 30;
  double peer_timeout_s = 8;

  /// The definitions, bound to this object's fields.
  std::vector<Setting> settings();
};

}  // namespace multiedge

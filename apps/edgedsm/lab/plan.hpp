// The lab's settings, and the network that they describe.
#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "cluster.hpp"
#include "multiedge/config.hpp"

namespace edgedsm::command {

/// Seconds after the nodes start in which a link carries nothing.
struct Cut {
  std::size_t link = 0;
  double from = 0;
  double to = never;
};

struct LabPlan {
  /// The rate of a link that is not shaped.
  static constexpr std::uint64_t unshaped = 0;
  static constexpr std::int64_t ample_switch_buffer = std::int64_t{1} << 20;

  std::string lab = "auto";
  std::string net;
  std::string links = "max,max";
  std::int64_t mtu = 9000;
  bool direct = false;
  bool offload = true;
  /// As the user wrote it; empty for none.
  std::string delay;
  double loss = 0;
  std::int64_t seed = 1;
  std::string cut;
  std::int64_t switch_buffer = ample_switch_buffer;
  std::int64_t host_buffer = std::int64_t{8} << 20;

  /// The definitions, bound to this object's fields.
  std::vector<multiedge::Setting> settings();
  /// Fills in what `--net` stands for and the links' weights, except for the settings in `given`.
  /// Throws `std::invalid_argument` if the settings contradict each other.
  void resolve(std::size_t nodes, const std::set<std::string>& given, multiedge::Config& transport);

  /// Bits a second, a link each.
  std::vector<std::uint64_t> rates() const;
  std::vector<Cut> cuts() const;
  /// Between two nodes, beyond the time that a frame takes on the links. Zero if none was given.
  std::chrono::nanoseconds one_way_delay() const;
  bool shaped() const;
  /// Whether the interfaces cut runs of frames. A veth passes one whole, so its frames would all be
  /// lost together, and would not fit a slot of the relay.
  bool cuts_runs() const;
  /// Whether a shaper would cut runs itself, or has no room for one. It then drops frames without
  /// telling their sender.
  bool is_too_narrow_for_runs() const;
  /// The first setting that plain loopback cannot honour, or nothing.
  std::string beyond_loopback(const std::set<std::string>& given) const;
};

}  // namespace edgedsm::command

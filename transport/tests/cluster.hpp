// A job whose nodes are threads of the test, each with a real endpoint.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "multiedge/endpoint.hpp"
#include "wire/format.hpp"

namespace multiedge::test {

inline constexpr RegionId heap{0};
constexpr RemoteAddress in_heap(std::uint64_t offset) { return {heap, offset}; }

using wire::bytes_of;
std::vector<std::byte> pattern(std::size_t bytes, std::uint64_t seed);
bool same(ConstBytes a, ConstBytes b);

/// One node. Its endpoint is not yet connected, and has `memory` as region `heap`.
struct Member {
  Job& job;
  Endpoint& endpoint;
  Bytes memory;

  std::size_t rank() const { return index(job.self()); }
  NodeId next() const { return node_id((rank() + 1) % job.nodes()); }
  void barrier() const { job.exchange(""); }
  std::uint64_t word(std::size_t offset) const;
};

Config udp_on_loopback();

struct Cluster {
  std::size_t nodes = 2;
  Config config = udp_on_loopback();
  std::size_t heap_bytes = std::size_t{8} << 20;
  /// Runs in each node's thread before its endpoint is made.
  std::function<void(std::size_t rank, Config&)> prepare{};

  /// Runs `body` on every node and closes the endpoints. Returns their final statistics.
  std::vector<Statistics> run(const std::function<void(Member&)>& body) const;
};

}  // namespace multiedge::test

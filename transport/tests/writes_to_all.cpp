#include "writes_to_all.hpp"

#include <algorithm>

namespace multiedge::test {
namespace {

constexpr RegionId common_region{2};
/// Node 0 lacks it.
constexpr RegionId patchy_region{3};

}  // namespace

WritesToAll::WritesToAll(Simulation& simulation, Workload& workload, const Workload::Plan& plan,
                         Random& random)
    : simulation_(simulation),
      memories_(plan.nodes),
      notifications_(plan.nodes),
      unfinished_(plan.writes_to_all) {
  std::size_t offset = 0;
  while (writes_.size() < plan.writes_to_all) {
    const std::size_t writer = random.below(std::min<std::size_t>(plan.nodes, 3));
    const bool strays = writer != 0 && random.chance(0.1);
    const std::size_t bytes = random.below(random.chance(0.5) ? 64 : plan.longest_bytes);
    if (strays) workload.expect_error(writer);
    writes_.push_back({writer, offset, random_bytes(random, bytes),
                       random.chance(0.5) && !strays ? Flags::notify : Flags::none, strays,
                       simulation.now() + random.up_to(random.among<Time>({0us, 5ms}))});
    offset += bytes + 1;
  }
  for (std::size_t node = 0; node < plan.nodes; ++node) {
    memories_[node].resize(offset);
    serve(node);
  }
}

void WritesToAll::serve(std::size_t node) {
  Simulation::Host& host = simulation_.host(node);
  Services& services = host.services;
  services.regions.add(common_region, memories_[node], {});
  if (node != 0) services.regions.add(patchy_region, memories_[node], {});
  host.program = [this, node, others = host.program] {
    others();
    step(node);
  };
  services.notified = [this, node, others = services.notified](NodeId from, RemoteAddress target,
                                                               std::uint64_t bytes) {
    if (target.region != common_region) return others(from, target, bytes);
    on_notification(node, from, target, bytes);
  };
}

void WritesToAll::step(std::size_t node) {
  Simulation::Host& host = simulation_.host(node);
  for (Write& write : writes_) {
    if (write.writer != node || write.retired) continue;
    if (write.handle) {
      if (const Status status = host.node.test(*write.handle); status != Status::pending) {
        retire(write, status);
      }
    } else if (write.issue_at > simulation_.now()) {
      host.program_due = std::min(host.program_due, write.issue_at);
    } else {
      const RemoteAddress target{write.strays ? patchy_region : common_region, write.offset};
      write.handle = host.node.write_to_all(target, write.source, write.flags);
    }
  }
}

void WritesToAll::on_notification(std::size_t node, NodeId from, RemoteAddress target,
                                  std::uint64_t bytes) {
  const auto write = std::ranges::find(writes_, target.offset, &Write::offset);
  require(write != writes_.end() && write->writer == index(from) && write->source.size() == bytes,
          "a notification names no write to all");
  require(write->retired || std::ranges::equal(memory_of(node, *write), write->source),
          "a notification came before its write to all was whole");
  ++notifications_[node][target.offset];
}

void WritesToAll::retire(Write& write, Status status) {
  require(status == (write.strays ? Status::bad_address : Status::ok),
          "a write to all ended with the wrong status");
  for (std::size_t node = 0; node < memories_.size(); ++node) {
    const bool gets_it = node != write.writer && !(write.strays && node == 0);
    require(!gets_it || std::ranges::equal(memory_of(node, write), write.source),
            "a write to all completed before a node had it");
    std::ranges::fill(memory_of(node, write), spent);
  }
  std::ranges::fill(write.source, std::byte{0});
  write.retired = true;
  --unfinished_;
}

Bytes WritesToAll::memory_of(std::size_t node, const Write& write) {
  return Bytes(memories_[node]).subspan(write.offset, write.source.size());
}

void WritesToAll::check_the_end() const {
  for (const Write& write : writes_) {
    for (std::size_t node = 0; node < memories_.size(); ++node) {
      require(is_all(ConstBytes(memories_[node]).subspan(write.offset, write.source.size()), spent),
              "memory was written after its write to all had completed");
      const auto told = notifications_[node].find(write.offset);
      const int expected = write.flags == Flags::notify && node != write.writer ? 1 : 0;
      require((told != notifications_[node].end() ? told->second : 0) == expected,
              "a write to all did not notify once");
    }
  }
}

}  // namespace multiedge::test

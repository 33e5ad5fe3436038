#include "cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <barrier>
#include <cstring>
#include <thread>

#include "link/system.hpp"

namespace multiedge::test {
namespace {

struct Meeting {
  explicit Meeting(std::size_t nodes) : given(nodes), barrier(static_cast<std::ptrdiff_t>(nodes)) {}
  std::vector<std::string> given;
  std::barrier<> barrier;
};

class ThreadJob final : public Job {
 public:
  ThreadJob(Meeting& meeting, std::size_t rank) : meeting_(meeting), rank_(rank) {}
  ~ThreadJob() override { meeting_.barrier.arrive_and_drop(); }

  NodeId self() const override { return node_id(rank_); }
  std::size_t nodes() const override { return meeting_.given.size(); }
  std::size_t nodes_on_host() const override { return nodes(); }
  std::size_t index_on_host() const override { return rank_; }
  std::vector<std::string> exchange(std::string_view mine) override {
    meeting_.given[rank_] = mine;
    meeting_.barrier.arrive_and_wait();
    std::vector<std::string> all = meeting_.given;
    meeting_.barrier.arrive_and_wait();
    return all;
  }
  void report(std::string_view /*json*/) override {}
  [[noreturn]] void fail(std::string_view cause) override {
    fmt::print(stderr, "node {}: {}\n", rank_, cause);
    std::abort();
  }

 private:
  Meeting& meeting_;
  std::size_t rank_;
};

}  // namespace

std::vector<std::byte> pattern(std::size_t bytes, std::uint64_t seed) {
  std::vector<std::byte> result(bytes + sizeof seed);
  for (std::size_t i = 0; i < bytes; i += sizeof seed) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    const std::uint64_t word = seed ^ seed >> 32;
    std::memcpy(&result[i], &word, sizeof word);
  }
  result.resize(bytes);
  return result;
}

bool same(ConstBytes a, ConstBytes b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

std::uint64_t Member::word(std::size_t offset) const {
  return __atomic_load_n(reinterpret_cast<const std::uint64_t*>(&memory[offset]), __ATOMIC_ACQUIRE);
}

Config udp_on_loopback() {
  return {.link_type = "udp", .nics = "lo,lo", .secure = false, .bind_threads = false};
}

std::vector<Statistics> Cluster::run(const std::function<void(Member&)>& body) const {
  Meeting meeting(nodes);
  std::vector<Statistics> statistics(nodes);
  std::vector<std::exception_ptr> errors(nodes);
  const auto run_node = [&](std::size_t rank) {
    ThreadJob job(meeting, rank);
    try {
      Config own = config;
      if (prepare) prepare(rank, own);
      const Mapping memory(heap_bytes, "cannot map a heap");
      Endpoint endpoint(job, own);
      Member member{job, endpoint, {memory.data(), heap_bytes}};
      endpoint.add_region(heap, member.memory);
      body(member);
      endpoint.close();
      statistics[rank] = endpoint.statistics();
    } catch (...) {
      errors[rank] = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(nodes);
    for (std::size_t rank = 0; rank < nodes; ++rank) threads.emplace_back(run_node, rank);
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return statistics;
}

}  // namespace multiedge::test

/// A frame's memory is reused once the peer has acknowledged it, which it can only do after
/// `flatten` has read it. That order runs through the network, where ThreadSanitizer cannot see it.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __tsan_default_suppressions() { return "race:multiedge::flatten\n"; }

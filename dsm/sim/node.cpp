#include "sim/node.hpp"

#include "coherence/protocol_library.hpp"
#include "sim/random_policy.hpp"

namespace edgedsm::simulated {
namespace {

PolicyMaker policy_of(const Scenario& scenario, std::uint64_t seed) {
  if (!scenario.random_policy) return make_default_policy;
  return [&scenario, seed](const PageView& pages, const Tuning&) {
    const Layout& layout = scenario.layout;
    return std::make_unique<RandomPolicy>(pages, layout.static_pages + (scenario.allocates ? 6 : 0),
                                          seed);
  };
}

}  // namespace

Node::Node(const Scenario& scenario, multiedge::Simulation& network, Fibers& fibers,
           Checker& checker, NodeId self, std::uint64_t seed,
           std::function<void(int, const Task&)> begin_here)
    : host(scenario, network, fibers, self),
      memory(scenario.layout, fibers, checker, Random(~seed), scenario.forgets_access, self),
      messenger(host, host, checker, scenario.tuning),
      options(scenario.settings),
      protocol(scenario.settings.protocol_is_library()
                   ? load_protocol(scenario.settings.protocol, parts)
                   : make_built_in(scenario.settings.protocol, parts, messenger,
                                   policy_of(scenario, seed))),
      teams(
          messenger, scenario.threads_per_node,
          {.before_remote_start = [this] { directory.begin_sharing([this] { memory.protect(); }); },
           .begin_here = std::move(begin_here),
           .other_threads = [this] { return other_threads != 0; }}),
      allocator({messenger, memory, memory, directory, rights}) {
  messenger.use(*protocol);
  memory.use(*protocol, rights);
  if (!scenario.layout.bounds.empty() && protocol->pager() != nullptr) {
    evicts = true;
    messenger.room().use(memory, [this] {
      if (!std::exchange(is_short, true)) host.wake();
    });
  }
  const auto pages_at = [this](std::uint64_t offset, std::uint64_t bytes) {
    return PageRun{page_at(offset / memory.page_bytes()),
                   static_cast<std::uint32_t>(bytes / memory.page_bytes())};
  };
  host.add_region(
      NodeMemory::region, memory.data({Page{}, static_cast<std::uint32_t>(memory.pages())}),
      [=, this](std::uint64_t offset, std::uint64_t bytes) {
        protocol->before_read(pages_at(offset, bytes));
      },
      [=, this](std::uint64_t offset, std::uint64_t bytes) {
        protocol->after_read(pages_at(offset, bytes));
      });
  if (self != NodeId{0}) memory.protect();
}

}  // namespace edgedsm::simulated

#include "sim/simulation.hpp"

#include "node/schedulers/schedulers.hpp"

namespace multiedge {
namespace {

std::vector<Terms> terms_of(const SimulationPlan& plan, NodeId self) {
  const auto token = [&](NodeId from, NodeId to) {
    const std::uint64_t bits = Random(plan.seed << 16 | index(from) << 8 | index(to)).next();
    return static_cast<std::uint32_t>(plan.wraps_soon ? UINT32_MAX - bits % 16 : bits);
  };
  const std::uint32_t window =
      link_window(plan.network.ring_frames, plan.nodes - 1,
                  widest_link_window(plan.tuning.frame_bytes, plan.network.runs,
                                     plan.tuning.has_many_receivers));
  const std::size_t runs = plan.network.runs == Runs::off ? 0
                           : plan.network.runs == Runs::cut
                               ? UINT32_MAX
                               : plan.network.ring_runs / (plan.nodes - 1);
  std::vector<Terms> terms(plan.nodes);
  for (std::size_t i = 0; i < plan.nodes; ++i) {
    terms[i] = {self, node_id(i), token(self, node_id(i)), token(node_id(i), self), window};
    terms[i].link_window_runs = static_cast<std::uint32_t>(runs);
    terms[i].first_part = token(node_id(i), node_id(i));
    terms[i].multicast_token = ~terms[i].first_part;
  }
  return terms;
}

std::vector<Link*> links_of(SimulatedNetwork& network, NodeId node) {
  std::vector<Link*> links(network.plan().rails.size());
  for (std::size_t rail = 0; rail < links.size(); ++rail) links[rail] = &network.link(node, rail);
  return links;
}

/// With the samples that an idle network would give.
std::vector<LinkSpeed> speeds_of(const NetworkPlan& network) {
  std::vector<LinkSpeed> speeds;
  for (const SimulatedRail& rail : network.rails) {
    LinkSpeed& speed = speeds.emplace_back(LinkSpeed{rail.gigabits_per_second});
    for (std::size_t bytes = LinkSpeed::first_sample_bytes; bytes <= 65536; bytes *= 2) {
      const double nanoseconds = 2.0 * static_cast<double>(rail.latency.count()) +
                                 8.0 * static_cast<double>(bytes) / rail.gigabits_per_second;
      speed.seconds.push_back(nanoseconds / 1e9);
    }
  }
  return speeds;
}

}  // namespace

Simulation::Host::Host(Simulation& simulation, const SimulationPlan& plan, NodeId id)
    : rails(plan.network.rails.size()),
      context{simulation.pool_, plan.tuning, rails, simulation.scheduler_.get()},
      node(context, services, terms_of(plan, id)),
      pump(node, context, simulation, links_of(simulation.network_, id)) {}

Simulation::Simulation(Pool& pool, const SimulationPlan& plan)
    : pool_(pool),
      network_(pool, plan.network, plan.nodes, plan.seed),
      scheduler_(make_scheduler(plan.scheduler, speeds_of(plan.network))),
      engine_due_(plan.nodes) {
  for (std::size_t node = 0; node < plan.nodes; ++node) {
    hosts_.push_back(std::make_unique<Host>(*this, plan, node_id(node)));
  }
}

void Simulation::add_heaps(std::size_t bytes) {
  for (const auto& host : hosts_) {
    host->services.regions.add(RegionId{0}, heaps_.emplace_back(bytes), {});
  }
}

Time Simulation::due(std::size_t node) const {
  const Host& host = *hosts_[node];
  const Time wanted =
      network_.has_frames(node_id(node)) ? now() : std::min(engine_due_[node], host.program_due);
  return std::max(wanted, host.stopped_until);
}

void Simulation::run_host(std::size_t node) {
  Host& host = *hosts_[node];
  host.pump.take_in(now(), host.pump.all_links(), true);
  if (host.program_due <= now()) host.program_due = never;
  if (host.program) host.program();
  host.node.hasten();
  host.node.release();
  host.pump.fill_outboxes();
  host.pump.send(host.pump.all_links());
  engine_due_[node] = host.pump.deadline();
}

bool Simulation::run_until(Predicate done, Time limit) {
  const Time end = now() + limit;
  std::ranges::fill(engine_due_, now());  // the caller may have issued operations
  while (!done()) {
    Time next = network_.next_event();
    for (std::size_t node = 0; node < hosts_.size(); ++node) next = std::min(next, due(node));
    if (next > end) return false;
    network_.advance_to(std::max(next, now()));
    for (std::size_t node = 0; node < hosts_.size(); ++node) {
      if (due(node) <= now()) run_host(node);
    }
  }
  return true;
}

void Simulation::run_for(Time time) {
  const Time end = now() + time;
  run_until([] { return false; }, time);
  network_.advance_to(end);
}

Status Simulation::wait(std::size_t node, Handle handle) {
  Node& waiter = hosts_[node]->node;
  run_until([&] { return waiter.test(handle) != Status::pending; });
  return waiter.test(handle);
}

NetworkCounters Simulation::totals() const {
  NetworkCounters totals;
  for (const auto& host : hosts_) totals += host->pump.statistics().network;
  return totals;
}

}  // namespace multiedge

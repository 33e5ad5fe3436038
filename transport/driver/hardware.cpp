#include "driver/hardware.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "driver/job/control.hpp"
#include "driver/tap.hpp"
#include "link/interface.hpp"
#include "link/run_headers.hpp"
#include "link/sealed.hpp"
#include "link/shared_nic.hpp"
#include "link/side_by_side.hpp"
#include "settings/lists.hpp"
#include "virtual/thread_clock.hpp"
#include "virtual/virtual_link.hpp"

namespace multiedge {
namespace {

/// A hash leaves none of four queues or members idle with this many, in 24 cases out of 25.
constexpr std::size_t ample_flows = 16;

void check_links(const Job& job, const Config& config, const std::vector<std::string>& nics) {
  if (job.nodes() > max_nodes) {
    throw std::invalid_argument(
        fmt::format("a job has at most {} nodes, not {}", max_nodes, job.nodes()));
  }
  if (nics.empty()) {
    if (job.nodes() == 1) return;
    throw std::invalid_argument("no interface is named: give --nics, or set EDGEDSM_NICS");
  }
  for (const std::string& nic : nics) {
    if (config.link_type != "udp" && std::ranges::count(nics, nic) > 1) {
      throw std::invalid_argument("--nics names " + nic + " twice, which only UDP links allow");
    }
  }
  if (config.send_threads > std::ssize(nics)) {
    throw std::invalid_argument(
        fmt::format("--send-threads may be at most the number of links, which is {}", nics.size()));
  }
  if (config.receive_threads > std::ssize(nics) &&
      (virtual_time::is_on() || (config.link_type != "udp" && runs_of(config) == Runs::off))) {
    throw std::invalid_argument(fmt::format(
        "--receive-threads may be at most the number of links, which is {}, since {}", nics.size(),
        virtual_time::is_on() ? "a link in virtual time has one receive queue"
                              : "these links send no runs, and raw frames have no "
                                "ports by which to share them out"));
  }
  if ((config.runs == "whole" || config.runs == "cut") && !can_send_runs(config)) {
    throw std::invalid_argument(
        fmt::format("--runs {} needs a udp link with --udp-offload, or a packet link in any copy "
                    "mode but map",
                    config.runs));
  }
  if (config.copy_mode == "map" && config.link_type == "pcap") {
    throw std::invalid_argument("--copy-mode map needs a packet or udp link");
  }
}

}  // namespace

bool can_send_runs(const Config& config) {
  if (config.link_type == "udp") return config.udp_offload;
  return config.link_type == "packet" && config.copy_mode != "map";
}

Runs runs_of(const Config& config) {
  if (!can_send_runs(config)) return Runs::off;
  if (config.runs != "auto") return runs_named(config.runs);
  const bool known = config.link_type == "udp" || kernel_has_packet_runs();
  return known ? Runs::whole : Runs::off;
}

LinkOptions options_for(const Config& config, const std::string& nic) {
  const std::size_t first_payload_byte =
      (config.secure ? seal_head_bytes : 0) + sizeof(wire::Header) + sizeof(wire::Record);
  return {.nic = nic,
          .rx_ring_bytes = static_cast<std::size_t>(config.rx_ring_bytes),
          .have_many_threads = config.threads > 1,
          .tx_ring_frames = static_cast<std::size_t>(config.tx_ring_frames),
          .copy_on_send = config.copy_mode == "cp",
          .page_aligned_byte = config.copy_mode == "map" ? first_payload_byte : 0,
          .runs = runs_of(config),
          .raw_helper = config.raw_helper};
}

Hardware::Hardware(const Job& job, const Config& config) {
  const std::vector<std::string> nics = parse_nics(config.nics);
  check_links(job, config, nics);
  weigh_links(config, nics);
  plan_threads(job, config, nics);
  open_links(config, nics, job.nodes() - 1);
}

Hardware::~Hardware() { close_side_by_side(links_); }

void Hardware::meet_host_mates(Job& job, const Config& config) {
  if (!job.is_on_real_hosts() || job.nodes() == 1) return;
  // UDP nodes need nothing from this exchange, but join it so that a node with another link type
  // stays in step.
  std::vector<std::string> nics;
  nics.reserve(links_.size());
  for (const auto& link : links_) {
    nics.push_back(fmt::format(
        "{} {}", network_identity(),
        config.link_type == "udp" ? link->facts().address : mac_of(link->facts().address)));
  }
  std::vector<std::vector<std::string>> all;
  for (const std::string& packed : job.exchange(control::pack(nics))) {
    all.push_back(control::unpack(packed));
    all.back().resize(nics.size());
  }
  const auto shares = [&](std::size_t node, std::size_t link) {
    return all[node][link] == nics[link];
  };

  std::vector<std::unique_ptr<Link>> loops(links_.size());
  std::vector<std::string> addresses(links_.size());
  for (std::size_t link = 0; link < links_.size(); ++link) {
    for (std::size_t node = 0; node < all.size() && !loops[link]; ++node) {
      if (node == index(job.self()) || !shares(node, link)) continue;
      LinkOptions options = options_for(config, "lo");
      options.runs = links_[link]->facts().runs == Runs::off ? Runs::off : Runs::whole;
      loops[link] = open_udp_link(options);
      addresses[link] = std::to_string(loops[link]->facts().address);
    }
  }
  const std::vector<std::string> all_addresses = job.exchange(control::pack(addresses));
  for (std::size_t link = 0; link < links_.size(); ++link) {
    if (!loops[link]) continue;
    std::vector<LinkAddress> mates(all.size());
    for (std::size_t node = 0; node < all.size(); ++node) {
      if (shares(node, link))
        mates[node] = std::stoull(control::unpack(all_addresses[node]).at(link));
    }
    links_[link] = share_nic(std::move(links_[link]), std::move(loops[link]), std::move(mates));
  }
}

void Hardware::seal(const Job::Key& key, NodeId self) {
  for (std::size_t link = 0; link < links_.size(); ++link) {
    links_[link] = seal_link(std::move(links_[link]), key, self, link);
  }
}

void Hardware::tap(Job& job) {
  for (std::size_t link = 0; link < links_.size(); ++link) {
    links_[link] = tap_if_wanted(std::move(links_[link]), link, job);
  }
}

std::vector<Link*> Hardware::links() const {
  std::vector<Link*> links;
  links.reserve(links_.size());
  for (const auto& link : links_) links.push_back(link.get());
  return links;
}

void Hardware::weigh_links(const Config& config, const std::vector<std::string>& nics) {
  std::vector<double> weights = parse_weights(config.weights);
  if (weights.empty() && virtual_time::is_on()) {
    weights.assign(nics.size(), 1);
  } else if (weights.empty()) {
    for (const std::string& nic : nics) {
      weights.push_back(Interface(nic).megabits_per_second().value_or(0));
    }
    if (std::ranges::count(weights, 0) != 0) std::ranges::fill(weights, 1);
  } else if (weights.size() != nics.size()) {
    throw std::invalid_argument(
        fmt::format("--weights has {} items for {} links", weights.size(), nics.size()));
  }
  for (const double weight : weights) speeds_.push_back({weight});
}

void Hardware::plan_threads(const Job& job, const Config& config,
                            const std::vector<std::string>& nics) {
  ProgressPlan& plan = progress_plan_;
  plan.receive_threads = static_cast<std::size_t>(config.receive_threads);
  plan.send_threads = static_cast<std::size_t>(config.send_threads);
  PlacementRequest request{job.nodes_on_host(), job.index_on_host(),
                           static_cast<std::size_t>(config.threads)};
  placement_.links.resize(nics.size());
  if (config.bind_threads && job.nodes() > 1) {
    for (const std::string& nic : nics) {
      request.links.push_back(virtual_time::is_on() ? NumaNode() : Interface(nic).numa_node());
    }
    for (const std::size_t threads : {plan.receive_threads, plan.send_threads}) {
      for (std::size_t i = 0; i < threads; ++i) {
        request.services.push_back(request.links[i % nics.size()]);
      }
    }
    placement_ = plan_placement(request);
  }
  plan.cpus = placement_.services;
  plan.burst_hold = std::chrono::microseconds(config.burst_us);
  std::size_t cpus = usable_cpus();
  std::size_t workers = request.nodes_on_host * request.workers;
  bool dedicated = placement_.dedicated;
  plan.one_core =
      plan.send_threads == 0 && !plan.cpus.empty() && plan.cpus[0] == placement_.workers[0];
  if (virtual_time::is_on()) {
    // Threads are bound to this host's cores, but behave as they would on the node's own.
    cpus = virtual_time::seat.board->plan().cores;
    workers = request.workers;
    dedicated = cpus >= workers + plan.receive_threads + plan.send_threads;
    plan.one_core = plan.send_threads == 0 && cpus == 1;
  }
  // A waiting thread stands in only for the first receive thread, so the others keep running.
  const bool lone_service = plan.receive_threads + plan.send_threads == 1;
  plan.waiter_yields = placement_.workers.empty() || !(dedicated || lone_service);
  plan.service_yields = !dedicated;

  constexpr std::size_t most_crowding = 16;
  crowding_ = static_cast<int>(std::clamp<std::size_t>(workers / cpus / 2, 1, most_crowding));
  if (config.progress == "poll") {
    plan.waiter_spin = plan.service_spin = never;
    plan.moderated = !dedicated && workers <= cpus;
  } else if (config.progress == "adaptive") {
    const Time spin = std::chrono::microseconds(config.spin_us);
    plan.moderated = workers <= cpus;
    plan.waiter_spin = workers <= cpus ? spin : Time::zero();
    plan.service_spin = dedicated ? spin : Time::zero();
  }
  plan.has_spare_core = dedicated && plan.service_spin != Time::zero();
  plan.hushes = plan.has_spare_core && config.threads == 1;
}

void Hardware::open_links(const Config& config, const std::vector<std::string>& nics,
                          std::size_t senders) {
  if (virtual_time::is_on()) {
    if (nics.size() > virtual_time::seat.board->plan().links || config.copy_mode == "map") {
      throw std::invalid_argument(
          "virtual time has only the links of --links, and no copy mode map");
    }
    for (std::size_t link = 0; link < nics.size(); ++link) {
      links_.push_back(virtual_time::open_virtual_link(link, runs_of(config) != Runs::off));
    }
    return;
  }
  links_.resize(nics.size());
  side_by_side(nics.size(), [&](std::size_t link) {
    bind_this_thread(placement_.links[link]);
    LinkOptions options = options_for(config, nics[link]);
    options.senders = senders;
    if (config.runs == "auto" && config.link_type == "packet" &&
        Interface(nics[link]).mtu() < least_mtu_for_runs) {
      options.runs = Runs::off;
    }
    // Thread t serves link t, and once each link has a thread, a further inlet of each in turn.
    const auto threads = static_cast<std::size_t>(config.receive_threads);
    options.inlets = std::max<std::size_t>((threads + nics.size() - 1 - link) / nics.size(), 1);
    const bool spreads = threads > nics.size() || Interface(nics[link]).is_bond();
    options.flows = config.flows != 0 ? static_cast<std::size_t>(config.flows)
                    : spreads         ? std::max(ample_flows, 4 * options.inlets)
                                      : 1;
    links_[link] = open_link(config.link_type, options);
  });
}

}  // namespace multiedge

#include "virtual_time/virtual_cluster.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "driver/threads/placement.hpp"
#include "launch/program.hpp"
#include "link/run_headers.hpp"
#include "system.hpp"
#include "virtual/stopwatch.hpp"
#include "virtual/wire.hpp"
#include "virtual_time/remembered_lab.hpp"

namespace edgedsm::command {
namespace {

namespace model = multiedge::virtual_time;

constexpr double seconds_between_looks = 0.02;

std::string clocks_library() {
  std::string path = own_path();
  for (int level = 0; level < 2; ++level) path.resize(std::min(path.size(), path.rfind('/')));
  path += "/lib/libmultiedge-clocks.so";
  checked(::access(path.c_str(), R_OK), ("--virtual-time needs " + path).c_str());
  return path;
}

/// As a packet link sizes its ring.
std::size_t ring_frames_of(std::size_t frame_bytes, std::size_t nodes,
                           const multiedge::Config& transport, multiedge::Runs runs) {
  constexpr std::size_t slot_overhead_bytes = 384;
  const std::size_t useful =
      2 * ((nodes - 1) * multiedge::widest_link_window(frame_bytes, runs, transport.threads > 1) +
           multiedge::Link::batch_frames);
  return std::clamp<std::size_t>(transport.rx_ring_bytes / (frame_bytes + slot_overhead_bytes), 1,
                                 useful);
}

void add_cuts(model::Plan& plan, const std::vector<Cut>& cuts) {
  if (cuts.size() > plan.cuts.size()) {
    throw std::invalid_argument(
        fmt::format("--cut: virtual time takes at most {} cuts", plan.cuts.size()));
  }
  const auto time_of = [](double seconds) { return model::from_seconds(std::min(seconds, 1e9)); };
  for (const Cut& cut : cuts) {
    plan.cuts[plan.cut_count++] = {cut.link, time_of(cut.from), time_of(cut.to)};
  }
}

/// The machine file knows what a probe would find.
multiedge::Runs settle_runs(const Machine& machine, const LabPlan& network,
                            multiedge::Config& transport) {
  const bool can =
      machine.has_runs && std::cmp_greater_equal(network.mtu, multiedge::least_mtu_for_runs);
  if (!can && transport.runs != "auto" && transport.runs != "off") {
    throw std::invalid_argument(fmt::format(
        "--runs {} needs an MTU of {}, and a machine file with the costs of runs, which "
        "`edgedsm calibrate` measures on a link that has them",
        transport.runs, multiedge::least_mtu_for_runs));
  }
  transport.runs = can && transport.runs != "off" ? "cut" : "off";
  return multiedge::runs_named(transport.runs);
}

model::Plan model_of(const VirtualPlan& settings, const LabPlan& network, std::size_t nodes,
                     multiedge::Config& transport, const Reference& reference) {
  const std::vector<std::uint64_t> rates = network.rates();
  model::Plan plan;
  add_cuts(plan, network.cuts());
  plan.nodes = nodes;
  plan.epoch_book = reference.descriptor();
  plan.cores = settings.cores;
  plan.cpu_speed = settings.cpu_speed;
  plan.lead = std::chrono::microseconds(settings.lead_us);
  plan.slack = std::chrono::microseconds(settings.slack_us);
  plan.machine = settings.costs ? *settings.costs : remembered_lab();
  plan.links = rates.size();
  std::ranges::copy(rates, plan.bits_per_second.begin());
  plan.frame_bytes = network.mtu;
  plan.ring_frames =
      ring_frames_of(network.mtu, nodes, transport, settle_runs(plan.machine, network, transport));
  plan.direct = network.direct;
  plan.delay = network.one_way_delay() + model::from_seconds(plan.machine.latency);
  plan.burst = std::chrono::microseconds(settings.link_burst_us);
  plan.switch_buffer_bytes = network.switch_buffer;
  plan.host_buffer_bytes = network.host_buffer;
  plan.loss = network.loss;
  plan.seed = network.seed;
  plan.start = model::host_clock(CLOCK_MONOTONIC);
  plan.calendar_offset = model::host_clock(CLOCK_REALTIME) - plan.start;
  plan.host_has_room = nodes <= multiedge::usable_cpus();
  return plan;
}

void prepend_to_variable(const char* name, const std::string& item) {
  const char* rest = std::getenv(name);
  const std::string value = rest != nullptr && rest[0] != '\0' ? item + ':' + rest : item;
  checked(::setenv(name, value.c_str(), 1), "cannot set a variable");
}

}  // namespace

VirtualCluster::VirtualCluster(const VirtualPlan& plan, const LabPlan& network, std::size_t nodes,
                               multiedge::Config& transport, const Reference& reference)
    : library_(clocks_library()), board_(model_of(plan, network, nodes, transport, reference)) {
  for (std::size_t link = 0; link < board_.plan().links; ++link) {
    transport.nics += fmt::format("{}virtual{}", link > 0 ? "," : "", link);
  }
}

void VirtualCluster::become_node(std::size_t node, const std::string& program,
                                 const std::vector<std::string>& arguments) {
  checked(::setenv(model::board_variable, std::to_string(board_.descriptor()).c_str(), 1),
          "cannot set a variable");
  // The loader splits LD_PRELOAD at blanks and colons, and has no way to quote them.
  if (library_.find_first_of(" :") != std::string::npos) {
    const std::size_t slash = library_.rfind('/');
    const int folder = checked(::open(library_.substr(0, slash).c_str(), O_PATH),
                               "cannot open the libraries' folder");
    library_ = fmt::format("/proc/self/fd/{}{}", folder, library_.substr(slash));
  }
  prepend_to_variable("LD_PRELOAD", library_);
  // AddressSanitizer would otherwise refuse to start behind another library.
  prepend_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
  Cluster::become_node(node, program, arguments);
}

double VirtualCluster::advance(double seconds) {
  if (seconds >= next_look_) {
    deadlocked_ = overseer_.finds_deadlock();
    next_look_ = seconds + seconds_between_looks;
  }
  return next_look_;
}

ClusterCounters VirtualCluster::counters() {
  ClusterCounters all(board_.plan().nodes);
  for (std::size_t node = 0; node < all.size(); ++node) {
    for (std::size_t link = 0; link < board_.plan().links; ++link) {
      const model::Wire::Counters counted = model::Wire(board_, node, link).counters();
      all[node].push_back({counted.tx_frames, counted.rx_frames, counted.tx_bytes, counted.rx_bytes,
                           0, counted.switch_drops});
    }
  }
  return all;
}

}  // namespace edgedsm::command

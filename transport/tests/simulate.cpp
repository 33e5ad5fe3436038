// simulate [COUNT [FIRST]]: runs that many seeds of random jobs on random bad networks.
#include <fmt/core.h>

#include <charconv>
#include <csignal>
#include <stdexcept>

#include "writes_to_all.hpp"

namespace multiedge::test {
namespace {

constexpr Time start = 1s;

struct Scenario {
  SimulationPlan simulation;
  Workload::Plan workload;
  bool loses_nothing = false;
  bool heals = true;
};

void add_faults(Scenario& scenario, Random& random) {
  NetworkPlan& network = scenario.simulation.network;
  network.loss = random.among({0.0, 0.01, 0.05, 0.3});
  network.duplication = random.among({0.0, 0.0, 0.1});
  network.corruption = random.among({0.0, 0.0, 0.05});
  network.longest_delay = random.among<Time>({20us, 1ms, 30ms});
  network.ring_frames = random.among<std::size_t>({8, 64, 4096}) * scenario.simulation.nodes;
  if (random.chance(0.05)) network.runs_dropped_from = start + random.up_to(200us);
  for (SimulatedRail& rail : network.rails) {
    if (random.chance(0.1)) rail.switch_buffer_bytes = 3000;
  }
  for (std::size_t cuts = random.among({0, 0, 1, 3}); cuts != 0; --cuts) {
    Cut& cut = network.cuts.emplace_back(Cut{random.below(network.rails.size())});
    cut.from = start + random.up_to(random.among<Time>({0us, 200us, 5ms}));
    cut.to = cut.from + random.up_to(random.among<Time>({1ms, 100ms, 1s}));
    if (random.chance(0.3)) cut.passes_bytes = 400;
    if (random.chance(0.3)) cut.only_from = random.below(scenario.simulation.nodes);
    // The first rail always comes back, so every peer stays within reach.
    if (cut.rail != 0 && random.chance(0.3)) {
      cut.to = never;
      scenario.heals = false;
    }
  }
}

Scenario make_scenario(std::uint64_t seed, Random& random) {
  Scenario scenario;
  SimulationPlan& plan = scenario.simulation;
  plan.seed = seed;
  plan.nodes = seed % 2000 == 0  ? max_nodes
               : seed % 200 == 0 ? 5 + random.below(28)
                                 : random.among({2, 2, 2, 3, 4, 4});
  plan.scheduler = random.among<std::string_view>({"srr", "wsrr", "wd", "sampled"});
  plan.wraps_soon = random.chance(0.5);
  plan.tuning = {.frame_bytes = random.among<std::size_t>({576, 576, 1001, 1500, 9000}),
                 .window_frames = random.among<std::size_t>({4, 16, 1024, 1024}),
                 .strict = random.chance(0.15)};
  plan.tuning.cut_at_pages = plan.tuning.frame_bytes == 9000 && random.chance(0.3);

  NetworkPlan& network = plan.network;
  network.rails.resize(seed % 100 == 1 ? max_links : random.among({1, 2, 2, 2, 3, 4}));
  for (SimulatedRail& rail : network.rails) {
    rail = {random.among({0.1, 1.0, 10.0}), 1us + random.up_to(random.among<Time>({10us, 1ms}))};
    if (random.chance(0.1)) rail.send_buffer_bytes = 2000;
  }
  network.runs = random.among({Runs::off, Runs::cut, Runs::whole, Runs::whole});
  // The model moves a whole run in one piece, and a slow wire would then seem dead meanwhile.
  const auto is_slow = [](const SimulatedRail& rail) { return rail.gigabits_per_second < 1; };
  if (network.runs == Runs::whole && std::ranges::any_of(network.rails, is_slow)) {
    network.runs = Runs::cut;
  }
  network.ring_runs = random.among<std::size_t>({1, 2, 48}) * (plan.nodes - 1);
  network.delay = random.among({0.0, 0.05, 0.5});
  network.longest_delay = random.among<Time>({20us, 2ms});
  scenario.loses_nothing = random.chance(0.25);
  if (!scenario.loses_nothing) add_faults(scenario, random);

  const bool long_run = seed % 500 == 2;
  // Several senders' windows would queue at a slow port for as long as it takes to find a link
  // dead.
  const bool fills_runs = seed % 50 == 3 && std::ranges::none_of(network.rails, is_slow);
  scenario.workload = {.nodes = plan.nodes,
                       .pairs = plan.nodes > 4 ? plan.nodes : 1 + random.below(3),
                       .operations = long_run ? 600 : 2 + random.below(plan.nodes > 4 ? 6 : 24),
                       .longest_bytes = seed % 500 == 3 || fills_runs
                                            ? 200000
                                            : random.among<std::size_t>({500, 2000, 6000}),
                       .longest_pause = random.among<Time>({0us, 10us, 3ms}),
                       .strict = plan.tuning.strict,
                       .lock_tenures = random.chance(0.3) ? 2 * plan.nodes : 0,
                       .serves_in_place = random.chance(0.5),
                       .writes_to_all = random.among<std::size_t>({0, 0, 1, 8})};
  plan.tuning.multicasts = random.chance(0.7);
  plan.tuning.has_many_receivers = plan.seed % 3 == 0;
  network.drops_multicast = random.chance(0.15);
  // Multicast runs have no slots of their own, so they can crowd out those of a connection.
  if (scenario.loses_nothing && scenario.workload.writes_to_all != 0 &&
      network.runs == Runs::whole) {
    network.runs = Runs::cut;
  }
  plan.tuning.least_lent_bytes = random.among<std::size_t>({1, 1000, 65536});
  if (plan.tuning.cut_at_pages) scenario.workload.longest_bytes = 20000;
  return scenario;
}

NetworkCounters run_seed(Pool& pool, std::uint64_t seed) {
  Random random(seed);
  const Scenario scenario = make_scenario(seed, random);
  Simulation simulation(pool, scenario.simulation);
  Workload workload(simulation, scenario.workload, random);
  WritesToAll writes_to_all(simulation, workload, scenario.workload, random);
  for (std::size_t stops = random.among({0, 0, 1, 4}); stops != 0; --stops) {
    simulation.run_for(random.up_to(200us));
    simulation.host(random.below(scenario.simulation.nodes)).stopped_until =
        simulation.now() + random.up_to(100ms);
  }
  if (!simulation.run_until([&] { return workload.is_done() && writes_to_all.is_done(); }, 300s)) {
    throw std::runtime_error("progress did not resume");
  }

  // A dead link is probed for ever, and so is nothing else.
  const Time last = simulation.now() + (scenario.heals ? 60s : 100ms);
  simulation.run_until([] { return false; }, last - simulation.now());
  for (std::size_t node = 0; scenario.heals && node < scenario.simulation.nodes; ++node) {
    if (simulation.host(node).pump.deadline() != never) {
      throw std::runtime_error("a node never falls idle");
    }
  }
  workload.check_the_end();
  writes_to_all.check_the_end();
  const NetworkCounters totals = simulation.totals();
  if (scenario.loses_nothing && totals.retransmitted_frames + totals.link_failures != 0) {
    throw std::runtime_error("frames were resent, or a link given up, though none was lost");
  }
  return totals;
}

/// A broken invariant ends the process, which must still name the seed.
std::atomic<std::uint64_t> current_seed = 0;
extern "C" void name_the_seed(int /*signal*/) {
  std::array<char, 100> line{};
  const auto made = fmt::format_to_n(
      line.data(), line.size(),
      "seed {0}: an invariant broke, or it crashed (repeat with: simulate 1 {0})\n",
      current_seed.load());
  _exit(write(STDOUT_FILENO, line.data(), made.size) < 0 ? 2 : 1);
}

bool parse(std::string_view text, std::uint64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace
}  // namespace multiedge::test

int main(int argc, char** argv) {
  using namespace multiedge;
  std::uint64_t count = 4000;
  std::uint64_t first = 1;
  if (argc > 3 || (argc > 1 && !test::parse(argv[1], count)) ||
      (argc > 2 && !test::parse(argv[2], first))) {
    fmt::print(stderr, "usage: simulate [COUNT [FIRST]], to run COUNT seeds from seed FIRST\n");
    return 2;
  }
  Pool pool(SIZE_MAX, [] { fmt::print(stderr, "out of memory\n"); });
  for (const int crash : {SIGABRT, SIGSEGV}) std::signal(crash, test::name_the_seed);
  NetworkCounters totals;
  int failures = 0;
  std::uint64_t done = 0;
  for (; done < count && failures < 3; ++done) {
    const std::size_t used_before = pool.used_bytes();
    test::current_seed = first + done;
    try {
      totals += test::run_seed(pool, first + done);
      if (pool.used_bytes() != used_before) throw std::runtime_error("pool memory was leaked");
    } catch (const std::runtime_error& error) {
      fmt::print("seed {0}: {1} (repeat with: simulate 1 {0})\n", first + done, error.what());
      ++failures;
    }
  }
  fmt::print(
      "{} seeds, {} failed: {} data frames, {} resent, {} held, {} duplicate, {} corrupt; "
      "{} links given up, {} taken back; {} parts multicast, {} repaired, {} relayed\n",
      done, failures, totals.data_frames, totals.retransmitted_frames, totals.held_frames,
      totals.duplicate_frames, totals.corrupt_frames, totals.link_failures,
      totals.link_readmissions, totals.multicast_frames, totals.repaired_parts,
      totals.relayed_parts);
  return failures == 0 ? 0 : 1;
}

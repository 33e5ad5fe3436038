#include "sim/scenario.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "coherence/diffs/encoding.hpp"
#include "heap/allocator.hpp"

namespace edgedsm::simulated {
namespace {

using namespace std::chrono_literals;

void draw_network(multiedge::SimulationPlan& plan, Random& random) {
  plan.scheduler = random.among<std::string_view>({"srr", "srr", "wd"});
  plan.wraps_soon = random.chance(0.1);
  plan.tuning = {.frame_bytes = random.among<std::size_t>({576, 576, 1000, 9000}),
                 .window_frames = random.among<std::size_t>({8, 1024, 1024}),
                 .strict = random.chance(0.03)};
  multiedge::NetworkPlan& network = plan.network;
  network.ring_frames = 64 * plan.nodes;
  network.rails.resize(random.among({1, 2, 2, 2, 3}));
  for (multiedge::SimulatedRail& rail : network.rails) {
    rail = {random.among({1.0, 10.0}), 1us + random.up_to(random.among<Time>({5us, 60us}))};
  }
  network.delay = random.among({0.0, 0.02, 0.1, 0.3});
  network.longest_delay = random.among<Time>({30us, 300us});
  network.loss = random.among({0.0, 0.0, 0.0, 0.003, 0.03});
  network.duplication = random.among({0.0, 0.0, 0.0, 0.02});
  for (int paths = random.among({0, 1, 1, 2}); paths != 0; --paths) {
    network.slow_paths.push_back({node_id(random.below(plan.nodes)),
                                  node_id(random.below(plan.nodes)), random.up_to(600us)});
  }
  if (!random.chance(0.06)) return;
  multiedge::Cut& cut =
      network.cuts.emplace_back(multiedge::Cut{random.below(network.rails.size())});
  cut.from = 1s + random.up_to(2ms);
  // The first rail always comes back, so every peer stays within reach.
  if (cut.rail == 0 || random.chance(0.7))
    cut.to = cut.from + random.up_to(random.among<Time>({1ms, 20ms}));
}

void draw_settings(Settings& settings, Scenario::Theme theme, Random& random) {
  settings.protocol = random.chance(0.07) ? "sc" : random.chance(0.1) ? "hlrc" : "genima";
  if (settings.protocol == "sc") settings.protocol_options = "hold-us=10";
  if (random.chance(0.45)) {
    std::string stages;
    for (const char* stage : {"dw", "rf", "dd", "nil"}) {
      if (random.chance(0.6)) stages += std::string(stages.empty() ? "" : ",") + stage;
    }
    settings.stages = stages.empty() ? "none" : stages;
  }
  if (theme == Scenario::Theme::busy_home && random.chance(0.5))
    settings.stages = random.among({"rf", "dw,rf,dd,nil"});
  if (theme == Scenario::Theme::slow_diffs && random.chance(0.8))
    settings.stages = random.among({"rf,dd,nil", "nil"});
  settings.eager_limit = random.among({0, 4, 16});
  for (std::string* lever :
       {&settings.update, &settings.background_fetch, &settings.cheap_pages, &settings.lock_tenure,
        &settings.home_atomics, &settings.fewer_releases, &settings.short_stamps}) {
    *lever = random.among({"auto", "auto", "on", "on", "off"});
  }
  if (theme == Scenario::Theme::slow_diffs && random.chance(0.8)) settings.update = "on";
  if (settings.stage("dd", 1)) settings.update = "off";
  if (settings.stage("rf", 1)) settings.background_fetch = "off";
  settings.homes = random.among({"first-touch", "first-touch", "cyclic", "node0"});
  settings.migrate = random.chance(0.8);
  if (theme != Scenario::Theme::anything && random.chance(0.8)) {
    settings.homes = "node0";
    settings.migrate = false;
  }
  settings.history = random.chance(0.8);
  settings.read_ahead = random.among({0, 4, 16});
  settings.lock_ahead = random.among({0, 4});
  settings.keep_open = random.among({0, 2, 2, 20});
  settings.carry = random.among({0, 1, 8, 8});
  settings.notice_log = random.among({4, 4, 8, 16, 256, 256});
}

void shrink_limits(Tuning& tuning, std::size_t page_bytes, std::size_t nodes, Random& random) {
  const auto tiny_or = [&](std::size_t tiny, std::size_t roomy) {
    return random.chance(0.3) ? tiny : roomy;
  };
  tuning.history_reach_pages = tiny_or(2, 8);
  tuning.dirty_pages = tiny_or(3, 64);
  tuning.most_dirty_pages = tuning.dirty_pages * tiny_or(1, 4);
  tuning.batch_pages = tiny_or(1, 16);
  tuning.fetches_in_flight = tiny_or(1, 4);
  tuning.pages_in_flight = tiny_or(2, 32);
  tuning.answer_pages = tiny_or(1, 8);
  tuning.update_inbox_bytes = tiny_or(512, 8192);
  tuning.updates_a_page = tiny_or(2, 32);
  tuning.owed_notices = tiny_or(1, 32);
  tuning.notices_in_a_message = tiny_or(2, 64);
  tuning.moves_in_a_message = tiny_or(2, 16);
  tuning.stamp_bytes = 1 + nodes * 11 + tiny_or(24, 1024);
  tuning.packed_diff_bytes = (8 + diff::most_bytes(page_bytes)) * tiny_or(1, 8);
  tuning.streams = tiny_or(2, 64);
  tuning.homes_in_an_answer = tiny_or(4, 64);
  tuning.seed_transfers = tiny_or(1, 8);
  tuning.objects = 256;
  tuning.waiting_threads = 128;
  tuning.least_lock_period = 2;
  tuning.lock_log = 16;
  tuning.shielded_bytes = 4096 * page_bytes;
  tuning.visits_to_divide = 1;
  tuning.managed_bytes = 1;
  tuning.least_reserving_window = 2;
  if (random.chance(0.3)) tuning.large_release_pages = 1;
  tuning.locks_in_tenure = tiny_or(1, 8);
  tuning.workers = 64;
  // It would rescue a program from a lost release.
  tuning.nudge_period = 1h;
  if (tuning.lock_tenure != Duration::zero())
    tuning.lock_tenure = random.among<Time>({20us, 200us});
}

void shrink_heap(Tuning& tuning, std::size_t page_bytes, std::size_t pages, Random& random) {
  tuning.least_large_block_bytes = page_bytes;
  tuning.heap_unit_bytes = page_bytes;
  tuning.heap_bytes = pages * page_bytes;
  tuning.slab_pages = random.among({1, 1, 2});
  tuning.empty_slabs = random.among({0, 1, 4, 4});
  tuning.returned_blocks = random.among({1, 1, 4});
  tuning.renewal_pages = random.among({1, 1, 1, 3, 100});
  tuning.most_renewal_pages = random.among({1, 64, 64});
}

/// Most nodes get room for a few pages only. Together they can hold all, with what each must spare.
std::vector<std::size_t> draw_bounds(std::size_t pages, std::size_t nodes, Random& random) {
  constexpr std::size_t spare = 3;
  std::vector<std::size_t> bounds(nodes);
  for (std::size_t& bound : bounds) bound = spare + random.among({0, 0, 1, 2, 5});
  const bool has_large_node = random.chance(0.7);
  const std::size_t large_node = random.below(nodes);
  for (std::size_t page = 0; page <= pages; ++page)
    ++bounds[has_large_node ? large_node : random.below(nodes)];
  return bounds;
}

}  // namespace

Scenario::Scenario(std::uint64_t seed, const std::string& library) {
  Random random(seed);
  theme = random.chance(0.6)
              ? Theme::anything
              : random.among({Theme::busy_home, Theme::slow_diffs, Theme::slow_diffs});
  network.seed = random.next();
  network.nodes = random.chance(0.03) ? 5 + random.below(12) : random.among({2, 2, 3, 3, 3, 4, 4});
  if (theme == Theme::slow_diffs) network.nodes = random.among({3, 3, 4});
  draw_network(network, random);
  if (theme == Theme::slow_diffs)
    network.network.slow_paths = {
        {node_id(1), node_id(random.among({0, 0, 2})), random.up_to(600us)}};
  // A frame that is all one long write waits for the peer's callbacks on a real mutex.
  service_fibers = network.tuning.frame_bytes < 1024 && random.chance(0.6) ? 2 : 1;
  sends_at_once = random.chance(0.5);
  delay_odds = random.among({0.005, 0.03, 0.03, 0.15});

  draw_settings(settings, theme, random);
  threads_per_node = nodes() > 8 ? 1 : random.among({1, 1, 2, 2, 3});
  if (theme == Theme::slow_diffs)
    threads_per_node = settings.stage("dd", 1) ? 2 : random.among({1, 1, 2});
  // A late update meets lost notices, while other workers of the node fetch its page again.
  const bool loses_notices =
      theme == Theme::slow_diffs && network.network.slow_paths[0].to != node_id(0);
  if (loses_notices) settings.notice_log = 4;
  const bool refetches = loses_notices && random.chance(0.7);
  if (refetches) {
    threads_per_node = 3;
    delay_odds = 0.15;
    settings.stages = "dw,nil";
    settings.eager_limit = 16;
    settings.update = "on";
  }
  if (seed % 23 == 5 && nodes() <= 3) threads_per_node = 4 + static_cast<int>(seed % 5);
  const int slots = static_cast<int>(nodes()) * threads_per_node;
  team = random.chance(0.9) ? slots : 2 + static_cast<int>(random.below(slots));
  other_threads =
      team >= slots && random.chance(0.1) ? std::min<int>(random.among({1, 2}), nodes() - 1) : 0;
  has_loose_workers = seed % 7 == 3;
  has_plain_flags = seed % 4 == 0 && theme == Theme::anything;
  allocates = random.chance(0.2);
  const bool lends = random.chance(0.8);
  settings.loans = lends && !settings.stage("rf", 1) && !settings.stage("dd", 1) ? "on" : "off";
  if (!library.empty()) {
    settings.protocol = library;
    settings.protocol_options.clear();
  }

  random_policy = random.chance(theme == Theme::slow_diffs ? 0.8 : 0.4);
  forgets_access = random.chance(0.05);
  layout.page_bytes = random.among({128, 128, 256});
  layout.static_pages = random.among({2, 3, 4, 6, 10, 24});
  if (theme == Theme::slow_diffs) layout.static_pages = random.among({1, 1, 2});
  if (refetches) layout.static_pages = 2;
  tuning = Tuning::of(settings, nodes());
  shrink_limits(tuning, layout.page_bytes, nodes(), random);
  shrink_heap(tuning, layout.page_bytes, allocates ? random.among({6, 16}) : 1, random);
  tuning.threads_per_node = threads_per_node;
  tuning.has_helpers = threads_per_node > 1 || network.seed % 2 == 0;
  network.tuning.has_many_receivers = tuning.has_helpers;
  tuning.least_shared_pages = random.among({1, 1, 2});
  tuning.queued_chores = random.among({1, 8, 8});
  tuning.least_direct_pages = random.among({1, 1, 2});
  tuning.served_pages = random.among({1, 8, 8});
  if (threads_per_node > 1) tuning.table_pages = 4;
  tuning.scattered_runs = random.among({1, 2});
  tuning.spread_pages = random.among({1, 1, 2});
  tuning.plan_sites = random.among({2, 64, 64});
  tuning.atomics_to_delegate = random.among({0, 0, 1, 4});
  if (network.seed % 3 != 0) tuning.spin_gap = 1h;
  tuning.atomics_that_pay = random.among({0, 2});
  tuning.planned_pages = random.among({4, 512, 512});
  layout.pages = layout.static_pages + Allocator::address_bytes(tuning) / layout.page_bytes;
  if (seed % 5 == 1) layout.bounds = draw_bounds(layout.pages, nodes(), random);
  if (seed % 7 == 1) between_sweeps = std::chrono::microseconds(random.among({500, 2000, 5000}));
}

std::string Scenario::describe() const {
  std::string text = fmt::format("{} workers on {} nodes of {}, {} policy,", team, nodes(),
                                 threads_per_node, random_policy ? "a random" : "the default");
  if (!layout.bounds.empty())
    text += fmt::format(" room for {} pages,", fmt::join(layout.bounds, ", "));
  Settings drawn = settings;
  for (const multiedge::Setting& setting : drawn.settings()) {
    const std::string& name = setting.name();
    if (name != "vm" && name != "block" && name != "heap" && name != "memory" &&
        !setting.written().empty()) {
      text += fmt::format(" --{} {}", name, setting.written());
    }
  }
  return text;
}

}  // namespace edgedsm::simulated

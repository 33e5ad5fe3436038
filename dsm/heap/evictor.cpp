#include "heap/evictor.hpp"

#include <bit>

namespace edgedsm {
namespace {

using namespace std::chrono_literals;

/// A node's homes must leave so many batches over for its copies. Other nodes fill it less far.
constexpr std::size_t least_spare_batches = 2;
constexpr std::size_t spare_batches = 3;
/// Freed pages and seeds may be about to go, so the nodes must be found full this often.
constexpr int refusals_to_fail = 20;
constexpr std::size_t most_pages = (std::size_t{1} << 30) - 1;

std::size_t less_batches(const MemoryUse& use, std::size_t batches) {
  return use.bound - std::min(use.bound, batches * use.batch);
}

}  // namespace

struct Evictor::Order {
  static constexpr Kind kind = Kind::spill;
  Caller caller;
  std::uint64_t begins;
};

Evictor::Evictor(const HeapParts& parts, Renewal& renewal)
    : parts_(parts), renewal_(renewal), nodes_(messenger_.nodes()) {
  messenger_.on<Order>([this](NodeId, const Order& order, ConstBytes) {
    if (order.begins == 0) messenger_.spill_lock().end_spill();
    messenger_.reply(order.caller, order.begins != 0 ? std::bit_cast<std::uint64_t>(hold()) : 0);
  });
}

void Evictor::make_room() {
  Room& room = messenger_.room();
  Pager& pager = *messenger_.protocol().pager();
  auto outcome = Outcome::moved;
  int refusals = 0;
  for (Duration pause = 10us; room.is_bounded();) {
    const MemoryUse use = room.measure_afresh();
    if (use.resident + use.batch <= use.bound || !parts_.memory.is_protected()) return;
    const bool is_crowded = homes_in(use) > less_batches(use, least_spare_batches);
    // If homes could not go just now, copies go first.
    const bool spills = is_crowded || outcome == Outcome::moved;
    victims_.clear();
    const std::size_t dropped = pager.evict(use.batch, spills ? &victims_ : nullptr);
    if (!victims_.empty()) outcome = spill(victims_);
    // Nodes that are all full take turns at asking, so each is often told that the others are busy.
    if (!is_crowded || outcome == Outcome::moved) refusals = 0;
    if (is_crowded && outcome == Outcome::no_room) ++refusals;
    if (refusals == refusals_to_fail) fail_for_memory();
    const bool has_moved = !victims_.empty() && outcome == Outcome::moved;
    if (has_moved || (dropped != 0 && refusals == 0)) {
      pause = 10us;
    } else if (spills && !is_crowded && !victims_.empty()) {
      continue;
    } else if (use.resident <= use.bound && !is_crowded) {
      return;
    } else {
      // Nodes that want to spill at the same time must not keep in step.
      messenger_.pause(pause + pause * static_cast<int>(index(messenger_.self()) % 8) / 4);
      pause = std::min<Duration>(2 * pause, 2ms);
      if (!is_crowded) outcome = Outcome::moved;
    }
  }
}

std::size_t Evictor::homes_in(const MemoryUse& use) const {
  return use.resident - std::min(use.resident, messenger_.protocol().pager()->resident_copies());
}

Evictor::Holdings Evictor::hold() {
  const MemoryUse use = messenger_.room().check();
  return {messenger_.spill_lock().try_begin_spill(), use.resident > use.bound,
          !messenger_.room().is_bounded(), std::min(homes_in(use), most_pages),
          std::min(less_batches(use, spare_batches), most_pages)};
}

bool Evictor::hold_all() {
  std::ranges::fill(nodes_, Holdings{});
  nodes_[0] = std::bit_cast<Holdings>(messenger_.ask(node_id(0), Order{.begins = 1}));
  if (nodes_[0].is_ending) messenger_.room().lift_bound();
  if (!nodes_[0].is_held) return false;
  std::array<Call, max_nodes> calls;
  for (std::size_t node = 1; node < nodes_.size(); ++node)
    messenger_.send(node_id(node), Order{messenger_.caller(calls[node]), 1});
  for (std::size_t node = 1; node < nodes_.size(); ++node)
    nodes_[node] = std::bit_cast<Holdings>(messenger_.wait(calls[node]));
  return std::ranges::all_of(nodes_, [](Holdings node) { return node.is_held != 0; });
}

// Node 0's goes last, so that the next node to spill finds the others free.
void Evictor::release_all() {
  Call call{.pending = static_cast<std::size_t>(std::count_if(
                nodes_.begin() + 1, nodes_.end(), [](Holdings node) { return node.is_held; }))};
  for (std::size_t node = 1; node < nodes_.size(); ++node) {
    if (nodes_[node].is_held) messenger_.send(node_id(node), Order{messenger_.caller(call), 0});
  }
  messenger_.wait(call);
  if (nodes_[0].is_held) messenger_.ask(node_id(0), Order{.begins = 0});
}

Evictor::Outcome Evictor::spill(std::vector<Page>& pages) {
  std::ranges::sort(pages);
  pages.erase(std::ranges::unique(pages).begin(), pages.end());
  const bool holds_all = hold_all();
  auto outcome = holds_all ? Outcome::no_room : Outcome::busy;
  std::size_t most_room = 0;
  NodeId roomiest{};
  for (std::size_t node = 0; holds_all && node < nodes_.size(); ++node) {
    const Holdings other = nodes_[node];
    if (node_id(node) == messenger_.self() || other.homes >= other.capacity) continue;
    outcome = Outcome::busy;
    if (other.is_over || std::cmp_less_equal(other.capacity - other.homes, most_room)) continue;
    most_room = other.capacity - other.homes;
    roomiest = node_id(node);
  }
  if (holds_all) {
    // A seed gets its home now, which may be this node. Otherwise it is sent there.
    RunJoiner homeless([&](PageRun run) {
      for (const Page page : run) {
        if (!parts_.directory.known(page)) parts_.directory.find(run_between(page, run.end()));
      }
    });
    for (const Page page : pages) homeless.add(page);
  }
  if (most_room != 0 && move(std::span(pages).first(std::min(pages.size(), most_room)), roomiest))
    outcome = Outcome::moved;
  release_all();
  return outcome;
}

std::size_t Evictor::move(std::span<const Page> pages, NodeId new_home) {
  std::size_t moved = 0;
  while (!pages.empty()) {
    FreedRuns runs{};
    std::optional<Page> first_left;
    messenger_.protocol().pager()->detach(pages, [&](Page page) {
      if (runs.count == 0 || runs.runs[runs.count - 1].end() != page) {
        if (runs.count == runs.runs.size()) {
          first_left = first_left.value_or(page);
          return false;
        }
        runs.runs[runs.count++] = {page, 0};
      }
      ++runs.runs[runs.count - 1].count;
      ++moved;
      return true;
    });
    if (runs.count != 0) renewal_.spill(runs, new_home);
    pages = {first_left ? std::ranges::lower_bound(pages, *first_left) : pages.end(), pages.end()};
  }
  pages_spilled_.add(moved);
  return moved;
}

void Evictor::fail_for_memory() const {
  const auto mebibytes = [&](std::size_t pages) {
    return pages * parts_.memory.page_bytes() >> 20;
  };
  std::string uses;
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    uses += fmt::format("{}node {} holds {} MiB and has room for {}", node == 0 ? "" : "; ", node,
                        mebibytes(nodes_[node].homes), mebibytes(nodes_[node].capacity));
  }
  fail_with(
      "out of memory: the program's data does not fit on all nodes together ({}). Give it "
      "more nodes, or a larger --memory if their hosts have more",
      uses);
}

}  // namespace edgedsm

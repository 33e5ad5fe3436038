#include "openmp/queue.hpp"

#include <bitset>
#include <mutex>

#include "openmp/messages.hpp"

namespace edgedsm::openmp {
namespace {

using NodeSet = std::bitset<max_nodes>;

constinit struct {
  std::mutex mutex;
  Task* oldest = nullptr;
  Task* newest = nullptr;
  /// The nodes that hold an offer for `offered_phase`.
  NodeSet offered;
  std::uint64_t offered_phase = 0;
  /// These are read without the mutex.
  std::atomic<std::size_t> length{0};
  std::atomic<std::size_t> team_nodes{1};
  alignas(64) std::atomic<std::uint64_t> news{0};
  std::atomic<std::uint64_t> latest_phase{0};
} ready;

struct HeardOffer {
  std::atomic<std::uint64_t> phase;
  std::atomic<std::uint32_t> number;
};
constinit std::array<HeardOffer, max_nodes> heard_offers{};

bool is_of_team(std::uint64_t phase) { return phase >> 63 == 0; }

void announce_tasks(std::uint64_t phase) {
  if (is_of_team(phase)) raise_to(ready.latest_phase, phase);
  ++ready.news;
  messenger().waiter().wake();
}

/// Needs the mutex. A thread that waits for its own descendants takes the newest, whose data is
/// warm. Any other takes the oldest, which in a recursion is the largest.
Task* unlink_first(const Eligible& eligible, bool newest_first) {
  Task* task = newest_first ? ready.newest : ready.oldest;
  while (task != nullptr && !eligible.includes(*task))
    task = newest_first ? task->older : task->newer;
  if (task == nullptr) return nullptr;
  (task->older != nullptr ? task->older->newer : ready.oldest) = task->newer;
  (task->newer != nullptr ? task->newer->older : ready.newest) = task->older;
  --ready.length;
  task->pool->queued.fetch_sub(1, std::memory_order_relaxed);
  return task;
}

struct Offer {
  static constexpr Verb verb = Verb::offer;
  std::uint64_t phase;

  void arrive(NodeId from) const {
    raise_to(heard_offers[index(from)].phase, phase);
    ++heard_offers[index(from)].number;
    announce_tasks(phase);
  }
};

struct Loot {
  static constexpr Verb verb = Verb::loot;
  Call* call;
  Task* stand_in;
  TaskId original;
  Job job;
  SmallData small_data;
  Lineage lineage;

  void arrive(NodeId) const {
    stand_in->original = original;
    stand_in->job = job;
    stand_in->small_data = small_data;
    stand_in->lineage = lineage;
    messenger().complete(*call, 1);
  }
};

struct Steal {
  static constexpr Verb verb = Verb::steal;
  Caller caller;
  Task* stand_in;
  Eligible eligible;

  void arrive(NodeId thief) const {
    std::unique_lock lock(ready.mutex);
    Task* const task = unlink_first(eligible, false);
    if (task == nullptr) ready.offered.reset(index(thief));
    lock.unlock();
    if (task == nullptr) return messenger().reply(caller, 0);
    // For the descendants that it will have on the thief's node.
    ++task->references;
    if (!messenger().has_released(task->needed_release)) messenger().release();
    send(thief,
         Loot{caller.call, stand_in, id_of(*task), task->job, task->small_data, lineage_of(*task)},
         Stamp::with);
  }
};

const Listening<Offer> offers;
const Listening<Loot> loot;
const Listening<Steal> steals;

/// Needs the mutex. Returns the nodes that are to get an offer.
NodeSet renew_offers(std::uint64_t phase) {
  if (std::exchange(ready.offered_phase, phase) != phase) ready.offered.reset();
  NodeSet peers = ~NodeSet() >> (max_nodes - ready.team_nodes);
  peers.reset(index(messenger().self()));
  return peers & ~std::exchange(ready.offered, peers);
}

}  // namespace

void enqueue(Task& task) {
  const std::uint64_t phase = task.job.phase;
  const bool may_be_stolen = is_of_team(phase) && ready.team_nodes > 1;
  if (may_be_stolen) task.needed_release = messenger().next_release();
  task.pool->queued.fetch_add(1, std::memory_order_relaxed);
  NodeSet uninformed;
  {
    const std::scoped_lock lock(ready.mutex);
    task.newer = nullptr;
    task.older = std::exchange(ready.newest, &task);
    (task.older != nullptr ? task.older->newer : ready.oldest) = &task;
    ++ready.length;
    if (may_be_stolen) uninformed = renew_offers(phase);
  }
  announce_tasks(phase);
  for (std::size_t node = 0; uninformed.any(); uninformed.reset(node++)) {
    if (uninformed[node]) send(node_id(node), Offer{phase});
  }
}

Task* dequeue(const Eligible& eligible) {
  if (ready.length == 0) return nullptr;
  const std::scoped_lock lock(ready.mutex);
  return unlink_first(eligible, eligible.ancestor != TaskId::none);
}

Task* steal(const Eligible& eligible, Hunt& hunt) {
  const std::size_t nodes = messenger().nodes();
  for (std::size_t step = 0; step < nodes; ++step) {
    const std::size_t victim = (index(messenger().self()) + hunt.last_victim + step) % nodes;
    const std::uint32_t offer = heard_offers[victim].number;
    if (offer == hunt.refused[victim] || heard_offers[victim].phase != eligible.phase) continue;
    const Booked waiting(messenger().probe(), Activity::lock);
    Task& stand_in = new_task({});
    if (ask(node_id(victim), Steal{{}, &stand_in, eligible}) != 0) {
      hunt.last_victim = (hunt.last_victim + step) % nodes;
      messenger().protocol().acquire();
      return &stand_in;
    }
    recycle(stand_in);
    hunt.refused[victim] = offer;
  }
  return nullptr;
}

std::uint64_t task_news() { return ready.news; }
bool has_had_tasks(std::uint64_t phase) { return ready.latest_phase == phase; }

void set_team_nodes(int nodes) {
  if (ready.team_nodes != static_cast<std::size_t>(nodes)) ready.team_nodes = nodes;
}

}  // namespace edgedsm::openmp

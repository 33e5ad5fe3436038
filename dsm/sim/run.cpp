#include "sim/run.hpp"

#include <fmt/format.h>

namespace edgedsm::simulated {

Run::Run(std::uint64_t seed, const std::string& library, multiedge::Pool& pool, StepCounts& steps)
    : random_(seed % next_schedule),
      scenario_(random_.next(), library),
      program_(scenario_, random_.next()),
      network_(pool, scenario_.network),
      fibers_(network_.network(), random_.next() + seed / next_schedule, scenario_.delay_odds),
      checker_(fibers_, scenario_.layout.page_bytes, scenario_.layout.pages,
               scenario_.team + scenario_.other_threads, steps),
      other_started_(scenario_.other_threads) {
  for (std::size_t at = 0; at < scenario_.nodes(); ++at) {
    const auto begin_here = [this, at](int worker, const Task& task) {
      ++threads_running_;
      fibers_.spawn(node_id(at), [=, this] { run_worker(*nodes_[at], worker, task); });
    };
    nodes_.push_back(std::make_unique<Node>(scenario_, network_, fibers_, checker_, node_id(at),
                                            random_.next(), begin_here));
  }
}

void Run::run_main() {
  Node& node = *nodes_[0];
  node.host.this_thread().worker = 0;
  Actor actor(stage_, node, 0, random_.next());
  // As the runtime does when more has been allocated than node 0 can hold.
  const bool shares_early = node.evicts && random_.chance(0.5);
  if (shares_early) node.directory.begin_sharing([&] { node.memory.protect(); });
  actor.perform(program_.set_up);
  for (team_ = 0; team_ < program_.teams.size(); ++team_) {
    if (team_ != 0) {
      checker_.release(0, started_);
      node.teams.join(node.teams.start({.team = 0}));
      checker_.acquire(0, ended_);
      actor.perform(program_.check_all);
    }
    checker_.release(0, started_);
    if (scenario_.has_loose_workers && team_ != 1) {
      run_loose_workers(node);
    } else {
      node.teams.begin_team({.team = scenario_.team});
      run_phases(actor, 0);
      node.teams.end_team(scenario_.team);
    }
    checker_.acquire(0, ended_);
  }
  actor.perform(program_.check_all);
  actor.perform(program_.final_check);
  --threads_running_;
}

void Run::run_worker(Node& node, int worker, const Task& task) {
  node.host.this_thread() = {.worker = worker, .team = task.team};
  node.protocol->acquire();
  if (task.argument != nullptr) {
    (*static_cast<Role*>(task.argument))(node);
  } else {
    start_other(node);
    Actor actor(stage_, node, worker, random_.next());
    checker_.acquire(worker, started_);
    task.team != 0 ? run_phases(actor, worker) : actor.perform(program_.set_up);
    // As a join of the node's other thread would.
    node.host.wait_until([&] { return node.other_threads == 0; });
    checker_.release(worker, ended_);
  }
  node.teams.prepare_end();
  node.protocol->release();
  node.teams.report_end(worker);
  --threads_running_;
}

void Run::run_loose_workers(Node& node) {
  const std::size_t phases = program_.teams[team_].size();
  std::vector<Role> roles(scenario_.team);
  std::vector<int> workers;
  for (std::size_t thread = 1; thread < roles.size(); ++thread) {
    roles[thread] = [=, this](Node& own) {
      start_other(own);
      checker_.acquire(thread, started_);
      run_loosely(own, thread, 0, phases, true);
      own.host.wait_until([&] { return own.other_threads == 0; });
      checker_.release(thread, ended_);
    };
    workers.push_back(node.teams.start({.argument = &roles[thread], .team = 0}));
    // Later ones may find the first already at the barrier.
    if (random_.chance(0.2)) fibers_.sleep_for(random_.up_to(Time(std::chrono::microseconds(200))));
  }
  loose_workers_started_ = true;
  run_loosely(node, 0, 0, phases, true);
  for (const int worker : workers) node.teams.join(worker);
  loose_workers_started_ = false;
}

// The checker takes a worker that stands in for another for the same thread.
void Run::run_loosely(Node& node, std::size_t thread, std::size_t first, std::size_t end,
                      bool may_hand_on) {
  Actor actor(stage_, node, thread, random_.next());
  for (std::size_t at = first; at < end;) {
    if (may_hand_on && loose_workers_started_ && random_.chance(0.25 / scenario_.team)) {
      const std::size_t stop = at + 1 + random_.below(end - at);
      run_in_new_worker(node, [=, this](Node& own) { run_loosely(own, thread, at, stop, false); });
      at = stop;
      continue;
    }
    if (at != 0) actor.barrier_of_any(scenario_.team, 100 * team_ + at);
    actor.perform(program_.phases[program_.teams[team_][at++]][thread]);
  }
}

void Run::run_in_new_worker(Node& node, Role role) {
  node.teams.join(node.teams.start({.argument = &role, .team = 0}));
}

void Run::run_phases(Actor& actor, std::size_t worker) {
  const std::vector<std::size_t>& phases = program_.teams[team_];
  for (std::size_t at = 0; at < phases.size(); ++at) {
    if (at != 0) actor.barrier(scenario_.team, 100 * team_ + at);
    actor.perform(program_.phases[phases[at]][worker]);
  }
}

void Run::start_other(Node& node) {
  const std::size_t number = index(node.host.self()) - 1;
  if (number >= other_started_.size() || other_started_[number]) return;
  other_started_[number] = true;
  ++node.other_threads;
  fibers_.spawn(node.host.self(), [this, &node, number] {
    Actor(stage_, node, scenario_.team + number, random_.next()).perform(program_.others[number]);
    if (loose_workers_started_) {
      run_in_new_worker(node, [=, this](Node& own) {
        Actor(stage_, own, scenario_.team + number, random_.next())
            .perform(program_.others[number]);
      });
    }
    checker_.release(scenario_.team + number, ended_);
    --node.other_threads;
    node.host.wake();
  });
}

void Run::run_evictor(Node& node) {
  for (Room& room = node.messenger.room(); room.is_bounded();) {
    node.host.wait_until([&] { return node.is_short || !room.is_bounded(); });
    node.is_short = false;
    node.evictor.make_room();
  }
  --keepers_running_;
}

void Run::run_sweeper(Node& node) {
  while (threads_running_ != 0) {
    node.messenger.pause(random_.up_to(scenario_.between_sweeps));
    node.lock_sweeper.sweep();
  }
  --keepers_running_;
}

void Run::finish() {
  using namespace std::chrono_literals;
  const Time limit = fibers_.now() + 12s;
  const std::function<void()> on_frames = [this] {
    for (const std::unique_ptr<Node>& node : nodes_) node->host.rouse_for_frames();
  };
  fibers_.spawn(NodeId{0}, [this] { run_main(); });
  for (const std::unique_ptr<Node>& node : nodes_) {
    if (scenario_.between_sweeps != Duration::zero()) {
      ++keepers_running_;
      fibers_.spawn(node->host.self(), [this, &node] { run_sweeper(*node); });
    }
    if (!node->evicts) continue;
    ++keepers_running_;
    fibers_.spawn(node->host.self(), [this, &node] { run_evictor(*node); });
  }
  if (!fibers_.run([&] { return threads_running_ == 0; }, limit, on_frames)) fail_to_end();
  for (const std::unique_ptr<Node>& node : nodes_) {
    if (node->evicts)
      fibers_.spawn(node->host.self(), [&node] { node->messenger.room().lift_bound(); });
  }
  if (!fibers_.run([&] { return keepers_running_ == 0; }, limit, on_frames)) fail_to_end();
  for (const std::unique_ptr<Node>& node : nodes_) node->host.stop();
  if (!fibers_.run([&] { return std::ranges::all_of(fibers_.all(), &Fiber::finished); }, limit,
                   on_frames))
    fail_to_end();
}

void Run::fail_to_end() const {
  std::string waits;
  for (const Fiber& fiber : fibers_.all()) {
    if (fiber.finished || fiber.in_callback) continue;
    waits += fmt::format(
        "\n  worker {} on node {} waits for {}", fiber.thread.worker, index(fiber.node),
        fiber.waits_for.empty() ? "the protocol"
                                : fmt::format("{} {:#x}", fiber.waits_for, fiber.object));
  }
  fail("the program does not end:" + waits);
}

std::string Run::describe() const { return checker_.history() + scenario_.describe(); }

}  // namespace edgedsm::simulated

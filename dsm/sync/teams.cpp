#include "sync/teams.hpp"

#include <algorithm>
#include <bit>

namespace edgedsm {
namespace {

constexpr NodeId registrar{0};

struct Start {
  static constexpr Kind kind = Kind::start;
  Task task;
  std::uint64_t era;
  int worker;
};

struct Finished {
  static constexpr Kind kind = Kind::finished;
  int worker;
};

/// With no caller, it detaches the worker.
struct Join {
  static constexpr Kind kind = Kind::join;
  Caller caller;
  int worker;
  int joiner_is_worker;
};

}  // namespace

struct Teams::StartRequest {
  static constexpr Kind kind = Kind::start_request;
  Caller caller;
  Task task;
  std::uint64_t has_ended_roster;
};

struct Teams::StartAnswer {
  std::uint64_t worker : 16;
  /// If this is not zero, nothing has started: the caller must end that roster and ask again.
  std::uint64_t era : 48;
};

Teams::Teams(Messenger& messenger, int threads_per_node, Events events)
    : messenger_(messenger),
      threads_per_node_(threads_per_node),
      events_(std::move(events)),
      mutex_(messenger.waiter()),
      register_(messenger.tuning().workers) {
  register_[0].state = Registration::State::running;
  messenger.on_stamped<StartRequest>([this](NodeId, const StartRequest& request) {
    messenger_.reply(request.caller, std::bit_cast<std::uint64_t>(answer(request)));
  });
  messenger.on_stamped<Start>([this](NodeId, const Start& start) {
    if (start.task.team != 0) team_era_ = start.era;
    events_.begin_here(start.worker, start.task);
  });
  messenger.on_stamped<Finished>([this](NodeId, const Finished& done) { finished(done.worker); });
  messenger.on<Join>([this](NodeId, const Join& join, ConstBytes) {
    await(join.worker, join.caller, join.joiner_is_worker != 0);
  });
}

Roster Teams::roster_of(int team) const {
  const int before = static_cast<int>(index(messenger_.self())) * threads_per_node_;
  const int share = team / slots() * threads_per_node_ +
                    std::clamp(team % slots() - before, 0, threads_per_node_);
  return {team_era_, share, nodes_of_team(team)};
}

// A worker that waits for a running one stays still until that one ends, and so ends the roster.
std::uint64_t Teams::begin_roster(int workers) {
  const std::scoped_lock lock(mutex_);
  if (team_running_ || postponed_starts_ != 0) return 0;
  // Each running worker counts one, less one for the worker that is waiting to join it.
  int can_run = 0;
  for (const Registration& entry : register_) {
    if (entry.state == Registration::State::running && !entry.joiner_is_worker) ++can_run;
  }
  invariant(can_run >= workers, "the workers at a barrier are running, and join nobody");
  if (can_run != workers) return 0;
  has_roster_ = true;
  return ++last_era_;
}

std::size_t Teams::nodes_of_team(int team) const {
  return std::min<std::size_t>(messenger_.tuning().worker_nodes,
                               (team + threads_per_node_ - 1) / threads_per_node_);
}

void Teams::begin_team(const Task& task) {
  if (!try_begin_team(task)) fail("edsm_run while other workers run, or have not been joined");
}

bool Teams::try_begin_team(const Task& task) {
  const int team = task.team;
  Thread& thread = messenger_.waiter().this_thread();
  if (team < 1 || team > max_workers) {
    fail_with("edsm_run: {} workers asked for; from 1 to {} can run", team, max_workers);
  }
  if (thread.worker != 0) fail("only main may call edsm_run");
  {
    const std::scoped_lock lock(mutex_);
    const auto busy = [](const Registration& entry) {
      return entry.state != Registration::State::free;
    };
    if (team_running_ || std::ranges::count_if(register_, busy) != 1) return false;
    team_running_ = true;
    // The ends of the other workers have ended it.
    has_roster_ = false;
    team_era_ = ++last_era_;
  }
  const Booked starting(messenger_.probe(), Activity::protocol);
  // All at once, before a local worker could find memory unprotected one moment and not the next.
  if (nodes_of_team(team) > 1) events_.before_remote_start();
  messenger_.release();
  for (int worker = 1; worker < team; ++worker) enrol(task, std::unique_lock(mutex_));
  thread.team = team;
  return true;
}

void Teams::end_team(int team) {
  messenger_.waiter().this_thread().team = 0;
  const Booked joining(messenger_.probe(), Activity::idle);
  for (int worker = 1; worker < team; ++worker) wait_for(worker);
  messenger_.protocol().acquire();
  const std::scoped_lock lock(mutex_);
  team_running_ = false;
}

int Teams::start(const Task& task) {
  const Booked starting(messenger_.probe(), Activity::protocol);
  if (messenger_.waiter().this_thread().team != 0) started_beside_team_ = true;
  messenger_.release();
  const StartAnswer first = ask_to_start(task, false);
  if (first.era == 0) return first.worker;
  end_roster_(first.era);
  return ask_to_start(task, true).worker;
}

Teams::StartAnswer Teams::ask_to_start(const Task& task, bool has_ended_roster) {
  Call call;
  messenger_.send_stamped(registrar, StartRequest{messenger_.caller(call), task, has_ended_roster});
  return std::bit_cast<StartAnswer>(messenger_.wait(call));
}

Teams::StartAnswer Teams::answer(const StartRequest& request) {
  std::unique_lock lock(mutex_);
  if (request.has_ended_roster != 0) {
    --postponed_starts_;
    has_roster_ = false;
  }
  if (!has_roster_) return {static_cast<std::uint64_t>(enrol(request.task, std::move(lock))), 0};
  ++postponed_starts_;
  return {0, last_era_};
}

void Teams::join(int worker) {
  const Booked joining(messenger_.probe(), Activity::idle);
  wait_for(worker);
  messenger_.protocol().acquire();
}

void Teams::detach(int worker) { messenger_.send(registrar, Join{Caller{}, worker, 0}); }

void Teams::wait_for(int worker) {
  const Span span(messenger_.probe(), Event::join, worker);
  Call call;
  messenger_.send(registrar, Join{messenger_.caller(call), worker,
                                  messenger_.waiter().this_thread().worker >= 0});
  messenger_.chores().help_while_blocked("the end of worker", worker, [&] { return call.done(); });
}

// Threads that run the same code are mostly busy at the same time, while a helper such as a logger
// mostly sleeps. So a slot is shared with a thread of another kind before it is with a like one.
int Teams::choose_worker(const Task& task) const {
  struct Load {
    int like_threads = 0;
    int threads = 0;
    auto operator<=>(const Load&) const = default;
  };
  std::optional<std::pair<Load, int>> best;
  for (int slot = 0; slot < slots(); ++slot) {
    Load load;
    std::optional<int> free;
    for (int worker = slot; worker < std::ssize(register_); worker += slots()) {
      const Registration& entry = register_[worker];
      if (entry.state == Registration::State::free && !free) free = worker;
      if (entry.state == Registration::State::free || task.routine == 0) continue;
      ++load.threads;
      if (entry.routine == task.routine) ++load.like_threads;
    }
    if (free && (!best || std::pair(load, *free) < *best)) best = {load, *free};
  }
  if (!best) fail_with("more than {} workers at once", max_workers);
  return best->second;
}

int Teams::enrol(const Task& task, std::unique_lock<Mutex> lock) {
  // A barrier knows the workers of a team by their number alone.
  if (team_running_ && task.team == 0 && !starts_beside_teams_)
    fail("edsm_start while edsm_run is running");
  const int worker = choose_worker(task);
  register_[worker] = {.state = Registration::State::running, .routine = task.routine};
  lock.unlock();
  if (events_.count_workers) events_.count_workers(1);
  if (watcher_) watcher_(worker, &task);
  if (node_of(worker) != registrar) events_.before_remote_start();
  messenger_.send_stamped(node_of(worker), Start{task, team_era_, worker});
  return worker;
}

void Teams::finished(int worker) {
  if (events_.count_workers) events_.count_workers(-1);
  if (watcher_) watcher_(worker, nullptr);
  std::unique_lock lock(mutex_);
  const Caller joiner = register_[worker].joiner;
  const bool is_free = joiner.call != nullptr || register_[worker].detached;
  register_[worker] = {.state = is_free ? Registration::State::free : Registration::State::finished,
                       .routine = register_[worker].routine};
  lock.unlock();
  if (joiner.call != nullptr) messenger_.reply_stamped(joiner);
}

void Teams::await(int worker, Caller joiner, bool joiner_is_worker) {
  std::unique_lock lock(mutex_);
  if (worker < 1 || worker >= std::ssize(register_) ||
      register_[worker].state == Registration::State::free ||
      register_[worker].joiner.call != nullptr) {
    fail_with("edsm_join: worker {} was not started, or has been joined already", worker);
  }
  if (register_[worker].state == Registration::State::running) {
    register_[worker].joiner = joiner;
    register_[worker].joiner_is_worker = joiner_is_worker;
    register_[worker].detached = joiner.call == nullptr;
    return;
  }
  register_[worker] = {};
  lock.unlock();
  if (joiner.call != nullptr) messenger_.reply_stamped(joiner);
}

void Teams::report_end(int worker) { messenger_.send_stamped(registrar, Finished{worker}); }

}  // namespace edgedsm

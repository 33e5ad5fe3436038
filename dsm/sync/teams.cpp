#include "sync/teams.hpp"

#include <algorithm>

namespace edgedsm {
namespace {

constexpr NodeId registrar{0};

struct StartRequest {
  static constexpr Kind kind = Kind::start_request;
  Caller caller;
  Task task;
};

struct Start {
  static constexpr Kind kind = Kind::start;
  Task task;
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
};

}  // namespace

Teams::Teams(Messenger& messenger, int threads_per_node, Events events)
    : messenger_(messenger),
      threads_per_node_(threads_per_node),
      events_(std::move(events)),
      mutex_(messenger.waiter()),
      register_(messenger.tuning().workers) {
  register_[0].state = Registration::State::running;
  messenger.on_stamped<StartRequest>([this](NodeId, const StartRequest& request) {
    messenger_.reply(request.caller, enrol(request.task));
  });
  messenger.on_stamped<Start>(
      [this](NodeId, const Start& start) { events_.begin_here(start.worker, start.task); });
  messenger.on_stamped<Finished>([this](NodeId, const Finished& done) { finished(done.worker); });
  messenger.on<Join>(
      [this](NodeId, const Join& join, ConstBytes) { await(join.worker, join.caller); });
}

int Teams::local_share(int team) const {
  const int before = static_cast<int>(index(messenger_.self())) * threads_per_node_;
  return team / slots() * threads_per_node_ +
         std::clamp(team % slots() - before, 0, threads_per_node_);
}

std::size_t Teams::nodes_of_team(int team) const {
  return std::min<std::size_t>(messenger_.nodes(),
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
  }
  const Booked starting(messenger_.probe(), Activity::protocol);
  // All at once, before a local worker could find memory unprotected one moment and not the next.
  if (nodes_of_team(team) > 1) events_.before_remote_start();
  messenger_.release();
  for (int worker = 1; worker < team; ++worker) enrol(task);
  thread.team = team;
  return true;
}

void Teams::end_team(int team) {
  messenger_.waiter().this_thread().team = 0;
  const Booked joining(messenger_.probe(), Activity::barrier);
  for (int worker = 1; worker < team; ++worker) wait_for(worker);
  messenger_.protocol().acquire();
  const std::scoped_lock lock(mutex_);
  team_running_ = false;
}

int Teams::start(const Task& task) {
  const Booked starting(messenger_.probe(), Activity::protocol);
  if (messenger_.waiter().this_thread().team != 0) started_beside_team_ = true;
  messenger_.release();
  Call call;
  messenger_.send_stamped(registrar, StartRequest{messenger_.caller(call), task});
  return static_cast<int>(messenger_.wait(call));
}

void Teams::join(int worker) {
  const Booked joining(messenger_.probe(), Activity::barrier);
  wait_for(worker);
  messenger_.protocol().acquire();
}

void Teams::detach(int worker) { messenger_.send(registrar, Join{Caller{}, worker}); }

void Teams::wait_for(int worker) {
  const Span span(messenger_.probe(), Event::join, worker);
  Call call;
  messenger_.send(registrar, Join{messenger_.caller(call), worker});
  messenger_.waiter().block("the end of worker", worker, [&] { return call.done(); });
}

int Teams::enrol(const Task& task) {
  int worker = 0;
  {
    const std::scoped_lock lock(mutex_);
    // A barrier knows the workers of a team by their number alone.
    if (team_running_ && task.team == 0 && !starts_beside_teams_)
      fail("edsm_start while edsm_run is running");
    const auto free = std::ranges::find(register_, Registration::State::free, &Registration::state);
    if (free == register_.end()) fail_with("more than {} workers at once", max_workers);
    *free = {Registration::State::running};
    worker = static_cast<int>(free - register_.begin());
  }
  if (watcher_) watcher_(worker, &task);
  if (node_of(worker) != registrar) events_.before_remote_start();
  messenger_.send_stamped(node_of(worker), Start{task, worker});
  return worker;
}

void Teams::finished(int worker) {
  if (watcher_) watcher_(worker, nullptr);
  std::unique_lock lock(mutex_);
  const Caller joiner = register_[worker].joiner;
  register_[worker] = {joiner.call != nullptr || register_[worker].detached
                           ? Registration::State::free
                           : Registration::State::finished};
  lock.unlock();
  if (joiner.call != nullptr) messenger_.reply_stamped(joiner);
}

void Teams::await(int worker, Caller joiner) {
  std::unique_lock lock(mutex_);
  if (worker < 1 || worker >= std::ssize(register_) ||
      register_[worker].state == Registration::State::free ||
      register_[worker].joiner.call != nullptr) {
    fail_with("edsm_join: worker {} was not started, or has been joined already", worker);
  }
  if (register_[worker].state == Registration::State::running) {
    register_[worker].joiner = joiner;
    register_[worker].detached = joiner.call == nullptr;
    return;
  }
  register_[worker] = {};
  lock.unlock();
  if (joiner.call != nullptr) messenger_.reply_stamped(joiner);
}

void Teams::report_end(int worker) { messenger_.send_stamped(registrar, Finished{worker}); }

}  // namespace edgedsm

#include "runtime/workers.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <system_error>
#include <thread>

#include "runtime/failure.hpp"
#include "runtime/handler_relay.hpp"
#include "runtime/signals.hpp"
#include "stats/span.hpp"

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

struct Join {
  static constexpr Kind kind = Kind::join;
  Caller caller;
  int worker;
};

void run_program(void (*body)(void*), void* argument) {
  const Running running(Running::program);
  body(argument);
}

std::size_t threads_in_process() {
  struct stat status{};
  if (stat("/proc/self/task", &status) != 0) fail_errno("/proc/self/task");
  return status.st_nlink - 2;  // a folder has two links besides its subfolders'
}

}  // namespace

Workers::Workers(Messenger& messenger, int threads_per_node, Events events)
    : messenger_(messenger),
      threads_per_node_(threads_per_node),
      events_(std::move(events)),
      slots_(max_workers),
      register_(max_workers) {
  for (int worker = 0; worker < max_workers; ++worker) {
    if (node_of(worker) != messenger.self()) continue;
    slots_[worker] = std::make_unique<Slot>();
    slots_[worker]->worker.id = worker;
  }
  register_[0].state = Registration::State::running;
  messenger.on_stamped<StartRequest>([this](NodeId, const StartRequest& request) {
    messenger_.reply(request.caller, enrol(request.task));
  });
  messenger.on_stamped<Start>(
      [this](NodeId, const Start& start) { begin_here(start.worker, start.task); });
  messenger.on_stamped<Finished>([this](NodeId, const Finished& done) { finished(done.worker); });
  messenger.on<Join>(
      [this](NodeId, const Join& join, ConstBytes) { await(join.worker, join.caller); });
}

int Workers::local_share(int team) const {
  const int before = static_cast<int>(index(messenger_.self())) * threads_per_node_;
  return team / slots() * threads_per_node_ +
         std::clamp(team % slots() - before, 0, threads_per_node_);
}

std::size_t Workers::nodes_of_team(int team) const {
  return std::min<std::size_t>(messenger_.nodes(),
                               (team + threads_per_node_ - 1) / threads_per_node_);
}

void Workers::place(int worker) {
  messenger_.endpoint().place_worker(worker / slots() * threads_per_node_ +
                                     worker % threads_per_node_);
}

void Workers::adopt_main_thread() {
  this_worker = &slots_[0]->worker;
  ++this_worker->tasks;
  this_worker->time.attach();
  place(0);
}

void Workers::run(int team, void (*body)(void*), void* argument) {
  if (team < 1 || team > max_workers) {
    fail_with("edsm_run: {} workers asked for; from 1 to {} can run", team, max_workers);
  }
  if (this_worker == nullptr || this_worker->id != 0) fail("only main may call edsm_run");
  {
    const std::scoped_lock lock(mutex_);
    const auto busy = [](const Registration& entry) {
      return entry.state != Registration::State::free;
    };
    if (team_running_ || std::ranges::count_if(register_, busy) != 1) {
      fail("edsm_run while other workers run, or have not been joined");
    }
    team_running_ = true;
  }
  {
    const TimeAs starting(Activity::protocol);
    std::fflush(stdout);
    // All at once, before a local worker could find memory unprotected one moment and not the next.
    if (nodes_of_team(team) > 1) events_.before_remote_start();
    messenger_.protocol().release();
    for (int worker = 1; worker < team; ++worker) enrol({body, argument, team});
  }
  this_worker->team = team;
  run_program(body, argument);
  this_worker->team = 0;
  const TimeAs joining(Activity::barrier);
  std::fflush(stdout);
  for (int worker = 1; worker < team; ++worker) wait_for(worker);
  messenger_.protocol().acquire();
  const std::scoped_lock lock(mutex_);
  team_running_ = false;
}

int Workers::start(void (*body)(void*), void* argument) {
  const TimeAs starting(Activity::protocol);
  std::fflush(stdout);
  messenger_.protocol().release();
  Call call;
  messenger_.send_stamped(registrar, StartRequest{messenger_.caller(call), {body, argument, 0}});
  return static_cast<int>(messenger_.wait(call));
}

void Workers::join(int worker) {
  const TimeAs joining(Activity::barrier);
  wait_for(worker);
  messenger_.protocol().acquire();
}

void Workers::wait_for(int worker) {
  const Span span(Event::join, worker);
  Call call;
  messenger_.send(registrar, Join{messenger_.caller(call), worker});
  block(messenger_.endpoint(), "the end of worker", worker, [&] { return call.done(); });
}

int Workers::enrol(const Task& task) {
  int worker = 0;
  {
    const std::scoped_lock lock(mutex_);
    // A barrier knows the workers of a team by their number alone.
    if (team_running_ && task.team == 0) fail("edsm_start while edsm_run is running");
    const auto free = std::ranges::find(register_, Registration::State::free, &Registration::state);
    if (free == register_.end()) fail_with("more than {} workers at once", max_workers);
    *free = {Registration::State::running};
    worker = static_cast<int>(free - register_.begin());
  }
  if (node_of(worker) != registrar) events_.before_remote_start();
  messenger_.send_stamped(node_of(worker), Start{task, worker});
  return worker;
}

void Workers::finished(int worker) {
  std::unique_lock lock(mutex_);
  const Caller joiner = register_[worker].joiner;
  register_[worker] = {joiner.call != nullptr ? Registration::State::free
                                              : Registration::State::finished};
  lock.unlock();
  if (joiner.call != nullptr) messenger_.reply_stamped(joiner);
}

void Workers::await(int worker, Caller joiner) {
  std::unique_lock lock(mutex_);
  if (worker < 1 || worker >= max_workers || register_[worker].state == Registration::State::free ||
      register_[worker].joiner.call != nullptr) {
    fail_with("edsm_join: worker {} was not started, or has been joined already", worker);
  }
  if (register_[worker].state == Registration::State::running) {
    register_[worker].joiner = joiner;
    return;
  }
  register_[worker] = {};
  lock.unlock();
  messenger_.reply_stamped(joiner);
}

void Workers::begin_here(int worker, const Task& task) {
  Slot& slot = *slots_[worker];
  slot.task = task;
  ++slot.worker.tasks;
  slot.go.ring();
  if (!slot.wanted.exchange(true)) events_.need_threads();
}

void Workers::create_threads() {
  for (const std::unique_ptr<Slot>& slot : slots_) {
    if (slot == nullptr || !slot->wanted || std::exchange(slot->has_thread, true)) continue;
    ++own_threads_;
    try {
      std::thread([this, &slot = *slot] { serve(slot); }).detach();
    } catch (const std::system_error& error) {
      fail_with("cannot start worker {}: {}", slot->worker.id, error.what());
    }
  }
}

void Workers::serve(Slot& slot) {
  const SignalStack stack;
  const Running running(Running::runtime);
  unblock_program_signals();
  Worker& worker = *(this_worker = &slot.worker);
  place(worker.id);
  for (;;) {
    slot.go.wait();
    worker.team = slot.task.team;
    worker.time.attach();
    messenger_.protocol().acquire();
    run_program(slot.task.body, slot.task.argument);
    std::fflush(stdout);
    messenger_.protocol().release();
    worker.time.detach();
    messenger_.send_stamped(registrar, Finished{worker.id});
    --worker.tasks;
  }
}

void Workers::count_own_threads() { own_threads_ = threads_in_process(); }

bool Workers::other_threads() const { return threads_in_process() > own_threads_; }

}  // namespace edgedsm

#include "runtime/workers.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <system_error>
#include <thread>

#include "base/failure.hpp"
#include "linux/process.hpp"
#include "linux/signals/handler_relay.hpp"
#include "linux/signals/inheritance.hpp"
#include "linux/signals/signals.hpp"
#include "linux/stacks.hpp"
#include "multiedge/virtual_time.hpp"

namespace edgedsm {
namespace {

/// Between its tasks a worker blocks the program's signals, since it is none of its threads then.
void run_program(Task& task) {
  drop_own_pending_signals();
  const Running running(Running::program);
  const auto run = [](void* given) {
    const Task& own = *static_cast<const Task*>(given);
    inherit(own.inheritance);
    own.body(own.argument);
    block_program_signals();
  };
  enter_program(run, &task, task.stack_bytes);
}

std::size_t threads_in_process() {
  struct stat status{};
  if (stat("/proc/self/task", &status) != 0) fail_errno("/proc/self/task");
  return status.st_nlink - 2;  // a folder has two links besides its subfolders'
}

}  // namespace

Workers::Workers(Teams& teams, Messenger& messenger, multiedge::Endpoint& endpoint,
                 std::function<void()> need_threads)
    : teams_(teams),
      messenger_(messenger),
      endpoint_(endpoint),
      need_threads_(std::move(need_threads)),
      slots_(max_workers) {
  for (int worker = 0; worker < max_workers; ++worker) {
    if (teams.node_of(worker) != messenger.self()) continue;
    slots_[worker] = std::make_unique<Slot>();
    slots_[worker]->worker.id = worker;
  }
}

void Workers::become(Worker& worker) {
  invariant(this_worker == nullptr, "a thread is one worker for life");
  this_worker = &worker;
  if (clockid_t clock{}; pthread_getcpuclockid(pthread_self(), &clock) == 0)
    worker.cpu_clock = clock;
  messenger_.waiter().this_thread().worker = worker.id;
  const int threads = teams_.threads_per_node();
  endpoint_.place_worker(worker.id / teams_.slots() * threads + worker.id % threads);
}

void Workers::open_account() {
  const Span starting(messenger_.probe(), Event::start);
  this_worker->time.attach();
  multiedge::virtual_time::begin_epoch(this_worker->id);
}

void Workers::close_account() {
  const Span finishing(messenger_.probe(), Event::finish);
  multiedge::virtual_time::begin_epoch(-1);
  this_worker->time.detach();
}

void Workers::adopt_main_thread() {
  invariant(slots_[0] != nullptr, "main runs on the node of worker 0");
  become(slots_[0]->worker);
  ++this_worker->tasks;
  ++awake_workers;
  open_account();
}

// Output is flushed at each start and end, so that it appears in the order that those imply.
void Workers::run(int team, void (*body)(void*), void* argument) {
  std::fflush(stdout);
  teams_.begin_team({body, argument, team, 0, own_inheritance()});
  {
    const Running running(Running::program);
    process.extension != nullptr ? call_back_on_shared_stack(body, argument) : body(argument);
  }
  std::fflush(stdout);
  teams_.end_team(team);
}

int Workers::start(void (*body)(void*), void* argument, std::size_t stack_bytes,
                   std::optional<SignalSet> mask, std::uintptr_t routine) {
  std::fflush(stdout);
  Task task{body, argument, 0, stack_bytes, own_inheritance(), routine};
  if (mask) {
    process.signals->note_blocked(*mask);
    task.inheritance.blocked_signals = process.signals->blockable(*mask);
  }
  return teams_.start(task);
}

void Workers::begin_here(int worker, const Task& task) {
  invariant(slots_.at(worker) != nullptr, "a task is sent to its worker's node");
  Slot& slot = *slots_[worker];
  // The worker counts its last task until just after it has reported the end.
  invariant(slot.worker.tasks <= 1, "a worker is given one task at a time");
  slot.task = task;
  ++slot.worker.tasks;
  ++awake_workers;
  slot.go.ring();
  if (!slot.wanted.exchange(true)) need_threads_();
}

void Workers::create_threads() {
  for (const std::unique_ptr<Slot>& slot : slots_) {
    if (slot == nullptr || !slot->wanted || std::exchange(slot->has_thread, true)) continue;
    ++own_threads_;
    try {
      std::thread([this, &slot = *slot] { serve(slot); }).detach();
    } catch (const std::system_error& error) {
      fail_with("cannot start worker {}: {}; see `ulimit -s`, `-u` and `-v`", slot->worker.id,
                error.what());
    }
  }
}

void Workers::serve(Slot& slot) {
  block_program_signals();
  const SignalStack stack;
  const Running running(Running::runtime);
  Worker& worker = slot.worker;
  become(worker);
  for (;;) {
    slot.go.wait();
    messenger_.waiter().this_thread().team = slot.task.team;
    open_account();
    messenger_.protocol().acquire();
    run_program(slot.task);
    std::fflush(stdout);
    teams_.prepare_end();
    messenger_.protocol().release();
    close_account();
    --awake_workers;
    teams_.report_end(worker.id);
    --worker.tasks;
  }
}

void Workers::count_own_threads() { own_threads_ = threads_in_process(); }

bool Workers::other_threads() const {
  return is_relay_wanted() || threads_in_process() > own_threads_;
}

}  // namespace edgedsm

#include "runtime/supervisor.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <thread>

#include "linux/process.hpp"
#include "linux/signals/handler_relay.hpp"
#include "multiedge/virtual_time.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm {

struct Supervisor::Inquiry {
  static constexpr Kind kind = Kind::inquiry;
  Caller caller;
  bool print_waits;
};

namespace {

constexpr std::chrono::milliseconds tick{100};
/// Node 0 asks the others only after its own workers have been stuck for this long.
constexpr int ticks_before_inquiry = 10;
/// Each node finishes its sends before it answers an inquiry, so each inquiry gives a chain of
/// messages one more step. The longest, a lock's request, forward and grant, has three.
constexpr int inquiries_for_deadlock = 6;
/// Added to the sum of the answers by a node that is not stuck.
constexpr std::uint64_t moving = std::uint64_t{1} << 56;

struct Exit {
  static constexpr Kind kind = Kind::exit;
  int status;
};

struct Stop {
  static constexpr Kind kind = Kind::stop;
  std::int64_t timed_ns;
};

}  // namespace

Supervisor::Supervisor(Runtime& runtime) : runtime_(runtime) {
  prepare_relay([this] { need_threads(); });
  Messenger& messenger = runtime.messenger;
  messenger.on_stamped<Exit>([this](NodeId, const Exit& request) {
    exit_status_ = request.status;
    ring(exit);
  });
  messenger.on<Stop>([this](NodeId, const Stop& request, ConstBytes) {
    timed_ns_ = request.timed_ns;
    ring(stop);
  });
  messenger.on<Inquiry>([this](NodeId, const Inquiry& request, ConstBytes) {
    inquirer_ = request.caller;
    inquirer_wants_waits_ = request.print_waits;
    ring(inquiry);
  });
}

void Supervisor::ring(Chore chore) {
  chores_ |= chore;
  bell_.ring();
}

void Supervisor::serve() {
  const Running running(Running::runtime);
  multiedge::virtual_time::become_background();
  // In virtual time the launcher sees a deadlock at once.
  const bool inquires = runtime_.messenger.self() == NodeId{0} && !multiedge::virtual_time::is_on();
  for (;;) {
    const bool quiet = !bell_.wait_for(tick);
    const std::uint32_t chores = chores_.exchange(0);
    if ((chores & threads) != 0) {
      runtime_.workers.create_threads();
      runtime_.memory_keeper.create_thread();
      create_relay_thread();
      if (process.extension != nullptr) process.extension->create_threads();
    }
    if ((chores & waits) != 0) print_waits();
    if ((chores & inquiry) != 0) answer_inquiry();
    if ((chores & exit) != 0) {
      // On a thread of its own, since the program's exit handlers may start and join workers.
      std::thread([this] {
        runtime_.protocol->acquire();
        const SignalStack stack;
        enter_program([](void* self) { std::exit(static_cast<Supervisor*>(self)->exit_status_); },
                      this);
      }).detach();
    }
    if ((chores & stop) != 0) {
      finish(timed_ns_);
      _exit(0);
    }
    runtime_.memory_keeper.check();
    if (!stopping_) runtime_.spin_watch.check();
    if (quiet && inquires && !stopping_) look_for_deadlock();
  }
}

void Supervisor::forward_exit(int status) {
  invariant(runtime_.messenger.self() != NodeId{0}, "only other nodes forward an exit to node 0");
  const Running running(Running::runtime);
  std::fflush(stdout);
  runtime_.protocol->release();
  runtime_.messenger.send_stamped(NodeId{0}, Exit{status});
  park();
}

void Supervisor::stop_job() {
  invariant(runtime_.messenger.self() == NodeId{0}, "only node 0 stops the job");
  multiedge::virtual_time::begin_epoch(-1);
  const Running running(Running::runtime);
  stopping_ = true;
  runtime_.signals.end();
  block_program_signals();  // no handler could fetch a page from here on
  runtime_.idle_nodes.note_end(runtime_.memory.is_protected());
  runtime_.recorder.end_if_open();
  const std::int64_t timed_ns = runtime_.recorder.timed_ns();
  std::fflush(stdout);
  for (std::size_t node = 1; node < runtime_.messenger.nodes(); ++node) {
    runtime_.messenger.send(node_id(node), Stop{timed_ns});
  }
  multiedge::QuietArithmetic arithmetic;  // for the report, on one node too
  arithmetic.begin();
  finish(timed_ns);
  arithmetic.end();
}

void Supervisor::finish(std::int64_t timed_ns) {
  // As `exit` does it, without the streams' locks: a worker may be holding one for good.
  if (runtime_.messenger.self() != NodeId{0}) fcloseall();
  runtime_.memory_keeper.stop();
  runtime_.endpoint.close();
  runtime_.reporter.finish();
  runtime_.job.report(
      runtime_.recorder.report(timed_ns, runtime_.memory.protection().name(),
                               process.extension != nullptr ? process.extension->report() : "{}"));
}

std::optional<std::uint64_t> Supervisor::stuck_state() const {
  std::uint64_t waits_begun = 0;
  bool stuck = true;
  runtime_.workers.for_each([&](const Worker& worker) {
    const std::scoped_lock lock(worker.wait_mutex);
    waits_begun += worker.waits_begun;
    if (worker.tasks != 0 && (worker.wait.until == nullptr || (*worker.wait.until)()))
      stuck = false;
  });
  // A thread of the program's own could still end any wait.
  if (!stuck || runtime_.workers.other_threads()) return std::nullopt;
  return waits_begun % (moving / max_nodes);
}

void Supervisor::answer_inquiry() {
  if (inquirer_wants_waits_) print_waits();
  runtime_.endpoint.drain();
  runtime_.messenger.reply(inquirer_, stuck_state().value_or(moving));
}

void Supervisor::look_for_deadlock() {
  const std::optional<std::uint64_t> here = stuck_state();
  stuck_ticks_ = here && here == last_stuck_state_ ? stuck_ticks_ + 1 : 0;
  last_stuck_state_ = here;
  if (stuck_ticks_ < ticks_before_inquiry) return;
  stuck_ticks_ = 0;

  Messenger& messenger = runtime_.messenger;
  std::uint64_t elsewhere = 0;
  for (int round = 0; round < inquiries_for_deadlock; ++round) {
    runtime_.endpoint.drain();
    const std::uint64_t answers = messenger.ask_nodes(1, messenger.nodes(), Inquiry{});
    if (answers >= moving || (round != 0 && answers != elsewhere) || stuck_state() != here) return;
    elsewhere = answers;
  }
  print_waits();
  messenger.ask_nodes(1, messenger.nodes(), Inquiry{.print_waits = true});
  fail("deadlock: every worker is waiting for another");
}

void Supervisor::print_waits() {
  std::set<std::uintptr_t> addresses;
  runtime_.workers.for_each([&](const Worker& worker) {
    if (worker.tasks == 0) return;
    const std::scoped_lock lock(worker.wait_mutex);
    const Wait& wait = worker.wait;
    if (wait.what.empty()) {
      say("worker {} is running", worker.id);
    } else if (wait.object < max_workers) {
      say("worker {} waits for {} {}", worker.id, wait.what, wait.object);
    } else {
      say("worker {} waits for {} {:#x}", worker.id, wait.what, wait.object);
      addresses.insert(wait.object);
    }
  });
  runtime_.locks.for_each_held([&](std::uintptr_t lock, int worker) {
    worker < 0 ? say("a thread that is no worker holds lock {:#x}", lock)
               : say("worker {} holds lock {:#x}", worker, lock);
    addresses.insert(lock);
  });
  // Names come last: the heap's need the network, which may be what is wrong.
  for (const std::uintptr_t address : addresses) {
    Dl_info symbol{};
    const bool is_static =
        dladdr(reinterpret_cast<void*>(address), &symbol) != 0 && symbol.dli_sname != nullptr;
    const std::string name =
        is_static ? fmt::format("`{}` + {}", symbol.dli_sname,
                                address - reinterpret_cast<std::uintptr_t>(symbol.dli_saddr))
                  : runtime_.allocator.describe(address);
    if (!name.empty()) say("{:#x} is {}", address, name);
  }
}

}  // namespace edgedsm

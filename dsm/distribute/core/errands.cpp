#include "core/errands.hpp"

#include <cfenv>
#include <system_error>
#include <thread>

#include "core/core.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {

Errands::Errands(Runtime& runtime)
    : runtime_(runtime),
      sent_(runtime.instruments.counter("calls_on_node_zero")),
      runners_(runtime.messenger.nodes() > 1 ? max_workers + max_nodes : 0),
      turn_(runtime.waiter),
      routes_(runtime, [this](int worker) { wake(runners_[worker]); }) {
  signal_routes = &routes_;
  runtime.messenger.on_stamped<Request>([this](NodeId from, const Request& request) {
    Runner& runner = runners_[request.worker >= 0 ? request.worker : max_workers + index(from)];
    runner.request = request;
    runner.has_request = true;
    wake(runner);
  });
}

void Errands::wake(Runner& runner) {
  runner.go.ring();
  if (!runner.wanted.exchange(true)) runtime_.supervisor.need_threads();
}

int Errands::send(NodeId to, void (*body)(void*), void* argument, int error) {
  const int worker = runtime_.waiter.this_thread().worker;
  std::unique_lock turn(turn_, std::defer_lock);
  if (worker < 0) turn.lock();
  const Booked waiting(runtime_.instruments, Activity::protocol);
  if (to == NodeId{0}) sent_.add();
  // Node 0 keeps its memory unprotected until another node first needs it.
  if (runtime_.messenger.self() == NodeId{0}) runtime_.share_memory();
  Messenger& messenger = runtime_.messenger;
  messenger.release();
  Call call;
  const SignalSet blocked = to == NodeId{0} ? SignalRoutes::mask_for_call() : 0;
  messenger.send_stamped(to, Request{messenger.caller(call), body, argument, error, worker,
                                     std::fegetround(), blocked});
  const auto left = static_cast<int>(messenger.wait(call));
  runtime_.protocol.acquire();
  return left;
}

void Errands::create_threads() {
  for (Runner& runner : runners_) {
    if (!runner.wanted || std::exchange(runner.has_thread, true)) continue;
    runtime_.workers.add_own_thread();
    try {
      std::thread([this, &runner] { serve(runner); }).detach();
    } catch (const std::system_error& error) {
      fail_with("cannot start a thread for another node's calls: {}", error.what());
    }
  }
}

void Errands::serve(Runner& runner) {
  block_program_signals();
  const SignalStack stack;
  const Running running(Running::runtime);
  const auto worker = static_cast<int>(&runner - runners_.data());
  const bool takes_signals = this_node.number == 0 && worker < max_workers;
  for (;;) {
    runner.go.wait();
    const bool has_request = runner.has_request.exchange(false);
    if (takes_signals) routes_.follow(worker);
    if (!has_request) continue;
    const Request request = runner.request;
    if (takes_signals) routes_.adopt_mask(worker, request.blocked_signals);
    std::fesetround(request.rounding);
    runtime_.protocol.acquire();
    errno = request.error;
    request.body(request.argument);
    const int error = errno;
    take_queued_signals();  // a handler runs before the call that it interrupts returns
    runtime_.messenger.release();
    runtime_.messenger.reply_stamped(request.caller, traffic::other, error);
    runtime_.fabric.flush();
  }
}

namespace {

void on_node(int node, void (*body)(void*), void* argument) {
  if (this_node.number == node) return on_private_stack([=] { body(argument); });
  errno = in_runtime(
      [=, error = errno](Runtime&) { return errands->send(node_id(node), body, argument, error); });
}

}  // namespace

void on_node_zero(void (*body)(void*), void* argument) { on_node(0, body, argument); }

void on_every_node(void (*body)(void*), void* argument) {
  on_node(0, body, argument);
  const int error = errno;
  for (int node = 1; node < this_node.nodes; ++node) on_node(node, body, argument);
  errno = error;
}

}  // namespace edgedsm::distribute

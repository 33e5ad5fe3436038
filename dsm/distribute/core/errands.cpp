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

Errands::Outcome Errands::send(NodeId to, void (*body)(void*), void* argument, Callback* callback,
                               int error) {
  const int worker = runtime_.waiter.this_thread().worker;
  std::unique_lock turn(turn_, std::defer_lock);
  if (worker < 0) turn.lock();
  const Booked waiting(runtime_.instruments, Activity::calls);
  if (to == NodeId{0}) sent_.add();
  // Node 0 keeps its memory unprotected until another node first needs it.
  if (runtime_.messenger.self() == NodeId{0}) runtime_.share_memory();
  Messenger& messenger = runtime_.messenger;
  messenger.release();
  Call call;
  const SignalSet blocked = to == NodeId{0} ? SignalRoutes::mask_for_call() : 0;
  messenger.send_stamped(to, Request{messenger.caller(call), body, argument, callback, error,
                                     worker, std::fegetround(), blocked});
  const std::uint64_t reply = messenger.wait(call);
  runtime_.protocol->acquire();
  return {static_cast<int>(reply >> 1), (reply & 1) != 0};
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
  own_runner_ = &runner;
  for (;;) run_requests(runner);
}

void Errands::run_requests(Runner& runner) {
  const auto worker = static_cast<int>(&runner - runners_.data());
  const bool takes_signals = this_node.number == 0 && worker < max_workers;
  for (;;) {
    runner.go.wait();
    const bool has_request = runner.has_request.exchange(false);
    if (takes_signals) routes_.follow(worker);
    if (!has_request) continue;
    runner.current = runner.request;
    if (takes_signals) routes_.adopt_mask(worker, runner.current.blocked_signals);
    std::fesetround(runner.current.rounding);
    runtime_.protocol->acquire();
    if (!std::exchange(runner.is_prepared, true)) BeforeThread::prepare_all();
    errno = runner.current.error;
    if (runner.current.body == nullptr) return;
    runner.current.body(runner.current.argument);
    answer(runner.current, false);
  }
}

void Errands::answer(const Request& request, bool wants_callback) {
  const std::uint64_t reply =
      std::uint64_t{static_cast<unsigned>(errno)} << 1 | (wants_callback ? 1 : 0);
  take_queued_signals();  // a handler runs before the call that it interrupts returns
  runtime_.messenger.release();
  runtime_.messenger.reply_stamped(request.caller, traffic::other, reply);
  runtime_.fabric.flush();
}

// The callback may make calls of its own, which run here, below the body that waits for it.
std::optional<Register> Errands::call_back(void* function, const Registers& arguments) {
  if (own_runner_ == nullptr) return std::nullopt;
  Callback* const callback = own_runner_->current.callback;
  invariant(is_shared(callback), "only a call from the program's own code calls it back");
  *callback = {function, arguments};
  answer(own_runner_->current, true);
  run_requests(*own_runner_);
  return callback->result;
}

namespace {

void on_node(int node, void (*body)(void*), void* argument) {
  if (this_node.number == node) return on_private_stack([=] { body(argument); });
  Errands::Callback callback;
  for (;; body = nullptr) {
    const Errands::Outcome outcome = in_runtime([=, room = &callback, error = errno](Runtime&) {
      return errands->send(node_id(node), body, argument, room, error);
    });
    errno = outcome.error;
    if (!outcome.wants_callback) return;
    callback.result = call_with(callback.function, callback.arguments);
  }
}

}  // namespace

Register call_program(void* function, const Registers& arguments) {
  if (in_program()) return call_with(function, arguments);
  if (const std::optional<Register> result = errands->call_back(function, arguments))
    return *result;
  Errands::Callback callback{function, arguments};
  call_back_on_shared_stack(
      [](void* given) {
        auto& own = *static_cast<Errands::Callback*>(given);
        own.result = call_with(own.function, own.arguments);
      },
      &callback);
  return callback.result;
}

void on_node_zero(void (*body)(void*), void* argument) { on_node(0, body, argument); }

void on_every_node(void (*body)(void*), void* argument) {
  on_node(0, body, argument);
  const int error = errno;
  for (int node = 1; node < this_node.nodes; ++node) on_node(node, body, argument);
  errno = error;
}

}  // namespace edgedsm::distribute

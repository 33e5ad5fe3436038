// Ties this library into the runtime.
#include "linux/extension.hpp"

#include <cstring>

#include "core/core.hpp"
#include "core/errands.hpp"
#include "core/libraries.hpp"
#include "core/regions.hpp"
#include "core/shared_stack.hpp"
#include "core/team.hpp"
#include "core/thread_locals.hpp"
#include "edgedsm/edgedsm.h"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {
namespace {

constinit thread_local ThreadLocals own_locals;

class Distribution final : public Extension {
 public:
  explicit Distribution(Runtime& runtime) : errands_(runtime) {
    errands = &errands_;
    this_node = {&runtime, static_cast<int>(runtime.messenger.self()),
                 static_cast<int>(runtime.messenger.nodes()), runtime.teams.slots(),
                 &runtime.memory.extents()};
    const Bytes heap = runtime.memory.heap();
    shared_stacks = {reinterpret_cast<std::uintptr_t>(heap.data()), heap.size()};
    runtime.teams.allow_starts_beside_teams();
    share_libraries();
    for (const AtStart* part = AtStart::first; part != nullptr; part = part->next)
      part->begin(runtime);
  }

  void run_program(void (*body)(void*), void* argument, std::size_t stack_bytes) override {
    this_stack.reserve(stack_bytes);
    if (edsm_worker() == 0) main_stack_ = &this_stack;
    // Only `main` may close a guard on a node that has yet to share its memory.
    if (edsm_worker() != 0 && this_node.nodes > 1) this_stack.open_guard();
    own_locals.reset(this_node.number);
    own_locals.use();
    BeforeThread::prepare_all();
    // A handler that the relay runs sees the thread-locals of the thread that got the signal.
    edgedsm_thread_pointer = of_interrupted_thread(edgedsm_thread_pointer);
    std::pair call(body, argument);
    const auto run = [](void* given) {
      const auto [own_body, own_argument] = *static_cast<decltype(call)*>(given);
      signal_routes->thread_begins();
      own_body(own_argument);
      signal_routes->thread_ends();
    };
    call_on_shared_stack(this_stack.top(), run, &call);
    if (at_thread_end != nullptr) std::exchange(at_thread_end, nullptr)();
    ThreadLocals::leave();
    forget_teams();
  }

  void construct_libraries(int argc, char** argv) override {
    distribute::construct_libraries(argc, share(argv), share(environ));
  }
  bool may_be_unseen_atomic(std::uintptr_t instruction) const override {
    return distribute::may_be_unseen_atomic(instruction);
  }
  std::uintptr_t detour_at(std::uintptr_t instruction) const override {
    return distribute::detour_at(instruction);
  }

  char** share(char** strings) override {
    std::size_t count = 0;
    std::size_t bytes = 0;
    for (; strings[count] != nullptr; ++count) bytes += std::strlen(strings[count]) + 1;
    auto** copy =
        static_cast<char**>(edsm_alloc((count + 1) * sizeof(char*) + bytes, "main's arguments", 0));
    char* text = reinterpret_cast<char*>(copy + count + 1);
    for (std::size_t at = 0; at < count; ++at) {
      copy[at] = text;
      text = stpcpy(text, strings[at]) + 1;
    }
    copy[count] = nullptr;
    return copy;
  }

  void create_threads() override { errands_.create_threads(); }
  void before_sharing() override {
    if (main_stack_ != nullptr) main_stack_->open_guard();
  }
  std::size_t overflowed_stack(const void* address) const override {
    return this_stack.guards(address) ? this_stack.bytes() : 0;
  }
  void mask_changed() override { signal_routes->mask_changed(); }
  void interrupt_call() override { SignalRoutes::interrupt_call(apparent_worker()); }
  void acquire_for_handler() override {
    in_runtime([](Runtime& runtime) { runtime.protocol->acquire(); });
  }
  std::string report() const override { return report_regions(); }

 private:
  Errands errands_;
  SharedStack* main_stack_ = nullptr;
};

}  // namespace

int start_thread(void (*body)(void*), void* argument, std::size_t stack_bytes,
                 std::optional<SignalSet> mask, std::uintptr_t routine) {
  return in_runtime([=](Runtime& runtime) {
    return runtime.workers.start(body, argument, stack_bytes, mask, routine);
  });
}
void join_thread(int worker) { edsm_join(worker); }
void detach_thread(int worker) {
  in_runtime([=](Runtime& runtime) {
    runtime.teams.detach(worker);
    runtime.fabric.flush();
  });
}

}  // namespace edgedsm::distribute

std::size_t edgedsm_library_bytes(std::size_t block_bytes) {
  if (edgedsm::distribute::libraries.all().empty())
    edgedsm::fail("the program was built with another release of EdgeDSM: build it again");
  return edgedsm::distribute::room_for_libraries(block_bytes);
}

edgedsm::Extension* edgedsm_extension(edgedsm::Runtime& runtime) {
  return new edgedsm::distribute::Distribution(runtime);  // for as long as the process lives
}

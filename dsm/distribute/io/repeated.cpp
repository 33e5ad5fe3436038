#include "io/repeated.hpp"

#include <mutex>
#include <new>

#include "core/core.hpp"
#include "edgedsm/edgedsm.h"
#include "io/shared_cells.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {

struct Repetition {
  void (*call)(const Registers&);
  Registers arguments;
  Repetition* next = nullptr;
};

namespace {

constinit std::mutex list_mutex;
/// The link after the last repetition that this node has run.
constinit Repetition** end_of_list = &edgedsm_shared_cells.first_repetition;

void catch_up() {
  const std::scoped_lock lock(list_mutex);
  for (; *end_of_list != nullptr; end_of_list = &(*end_of_list)->next)
    (*end_of_list)->call((*end_of_list)->arguments);
}

const BeforeThread catch_up_once([] {
  static constinit std::atomic<bool> done{false};
  if (this_node.number == 0 || done) return;
  catch_up();
  done = true;
});

/// On node 0. False if it has changed the last entry instead, so that a loop does not fill the
/// heap.
bool run_and_list(Repetition& fresh, Effect effect) {
  static constinit Repetition* last = nullptr;
  const std::scoped_lock lock(list_mutex);
  fresh.call(fresh.arguments);
  if (effect == Effect::replaces && last != nullptr && last->call == fresh.call) {
    last->arguments = fresh.arguments;
    return false;
  }
  last = *end_of_list = &fresh;
  end_of_list = &fresh.next;
  return true;
}

bool has_memory_to_itself() {
  return this_node.number == 0 && !this_node.runtime->memory.is_protected();
}

}  // namespace

void repeat_on_every_node(void (*call)(const Registers&), const Registers& arguments,
                          Effect effect) {
  bool is_listed = false;
  if (has_memory_to_itself()) {
    auto* const fresh = new (edsm_malloc(sizeof(Repetition))) Repetition{call, arguments};
    is_listed = on_private_stack([=] { return run_and_list(*fresh, effect); });
    if (!is_listed) edsm_free(fresh);
    // Another thread may have started one elsewhere meanwhile, which found the list as it was.
    if (has_memory_to_itself()) return;
  }
  on_every_node([&] {
    catch_up();
    if (!is_listed) call(arguments);
  });
}

}  // namespace edgedsm::distribute

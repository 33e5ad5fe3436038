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

bool has_memory_to_itself() {
  return this_node.number == 0 && !this_node.runtime->memory.is_protected();
}

}  // namespace

void repeat_on_every_node(void (*call)(const Registers&), const Registers& arguments) {
  if (!has_memory_to_itself()) {
    return on_every_node([&] {
      catch_up();
      call(arguments);
    });
  }
  auto* const repetition = new (edsm_malloc(sizeof(Repetition))) Repetition{call, arguments};
  on_private_stack([=] {
    const std::scoped_lock lock(list_mutex);
    call(arguments);
    *end_of_list = repetition;
    end_of_list = &repetition->next;
  });
  // Another thread may have started one elsewhere meanwhile, which found the list shorter.
  if (!has_memory_to_itself()) on_every_node([] { catch_up(); });
}

}  // namespace edgedsm::distribute

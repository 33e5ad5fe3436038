#include "openmp/completion.hpp"

#include "openmp/dependences.hpp"
#include "openmp/messages.hpp"

namespace edgedsm::openmp {
namespace {

/// Reports from other nodes, and how many of them an acquire has covered.
constinit std::atomic<std::uint64_t> reports_heard{0};
constinit std::atomic<std::uint64_t> reports_acquired{0};

void take_step(Task& task) {
  if (--task.steps != 0) return;
  if (task.has_dependences) release_successors(task);
  --task.parent->children;
  drop(task);
}

struct TaskDone {
  static constexpr Verb verb = Verb::task_done;
  TaskId task;
  /// Its body has returned, or its event has been fulfilled.
  bool step;
  /// Its stand-in and all that descend from that are done.
  bool stand_in;

  void arrive(NodeId from) const {
    if (from != messenger().self()) ++reports_heard;
    if (step) take_step(task_at(task));
    if (stand_in) drop(task_at(task));
  }
  void report() const {
    if (node_of(task) != messenger().self()) messenger().release();
    send(node_of(task), *this, Stamp::with);
  }
};

const Listening<TaskDone> task_reports;

}  // namespace

void finish_body(Task& task) {
  if (task.original == TaskId::none) return take_step(task);
  const bool childless = task.references == 1;
  TaskDone{task.original, true, childless}.report();
  childless ? give_back(task) : drop(task);
}

void fulfil(TaskId task) { TaskDone{task, true, false}.report(); }

void drop(Task& task) {
  for (Task* done = &task; done != nullptr && --done->references == 0;) {
    if (done->original != TaskId::none) TaskDone{done->original, false, true}.report();
    Task* const parent = done->parent;
    Group* const group = done->group;
    give_back(*done);
    if (group != nullptr) --group->open;
    done = parent;
  }
  if (task_sleepers != 0) messenger().waiter().wake();
}

void catch_up() {
  const std::uint64_t heard = reports_heard;
  if (reports_acquired >= heard) return;
  inside([] { messenger().protocol().acquire(); });
  raise_to(reports_acquired, heard);
}

}  // namespace edgedsm::openmp

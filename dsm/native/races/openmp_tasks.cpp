// Tasks, their dependences, and the waits for them.
#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <span>
#include <utility>

#include "openmp.hpp"

namespace edgedsm::native::openmp {
namespace {

using Body = void (*)(void*);
using Copier = void (*)(void*, void*);

// From GCC's gomp-constants.h.
constexpr unsigned flag_no_group = 1U << 11;
constexpr unsigned flag_reduction = 1U << 12;
constexpr unsigned flag_detach = 1U << 13;
constexpr unsigned flag_depend = 1U << 3;
constexpr std::uintptr_t depend_in = 1;

struct Dependence {
  std::uintptr_t address;
  bool writes;

  /// Dependences hold only among the children of one parent.
  void await(Id parent) const {
    acquire(Channel::writers, parent, address);
    if (writes) acquire(Channel::readers, parent, address);
  }
  void fulfil(Id parent) const {
    release(writes ? Channel::writers : Channel::readers, parent, address);
  }
};

/// GCC's list is `count, writers, addresses...`, or else `0, count, writers, exclusive, readers,
/// addresses...`, in which those left over point to an address and its kind.
class Dependences {
 public:
  explicit Dependences(const std::uintptr_t* list) : list_(list) {}

  std::size_t size() const { return list_ == nullptr ? 0 : list_[list_[0] != 0 ? 0 : 1]; }
  Dependence operator[](std::size_t at) const {
    if (list_[0] != 0) return {list_[2 + at], at < list_[1]};
    const std::size_t writers = list_[2] + list_[3];
    if (at < writers + list_[4]) return {list_[5 + at], at < writers};
    const auto* object = reinterpret_cast<const std::uintptr_t*>(list_[5 + at]);
    return {object[0], object[1] != depend_in};
  }

 private:
  const std::uintptr_t* list_;
};

/// What libgomp is given as a task's data. Its copy is followed by the dependences, and then, at
/// `offset`, by the program's own data.
struct Task {
  Task(Body own_body, void* own_data, Copier own_copier, long own_bytes, long own_alignment,
       Dependences list)
      : body(own_body),
        data(own_data),
        copier(own_copier),
        bytes(own_bytes),
        alignment(std::max<long>(own_alignment, alignof(Task))),
        given(list),
        count(list.size()),
        offset((static_cast<long>(sizeof(Task) + count * sizeof(Dependence)) + alignment - 1) /
               alignment * alignment) {}

  void* payload() { return reinterpret_cast<char*>(this) + offset; }
  std::span<Dependence> dependences() { return {reinterpret_cast<Dependence*>(this + 1), count}; }

  static void copy(void* to, void* from) {
    const Task& original = *static_cast<const Task*>(from);
    Task& task = *new (to) Task(original);
    task.id = new_id();
    for (std::size_t at = 0; at < task.count; ++at) task.dependences()[at] = task.given[at];
    if (task.detached) std::memcpy(task.data, task.words.data(), sizeof(void*));
    if (task.copier != nullptr) {
      task.copier(task.payload(), task.data);
    } else if (task.bytes != 0) {
      std::memcpy(task.payload(), task.data, task.bytes);
    }
    release(Channel::start, task.id);
  }

  static void run(void* argument) {
    Task& task = *static_cast<Task*>(argument);
    const Place& parent = task.parent;
    acquire(Channel::start, task.id);
    for (const Dependence dependence : task.dependences()) dependence.await(parent.task);
    if (task.is_loop) std::memcpy(task.payload(), task.words.data(), 2 * sizeof(long));
    const Place outer = std::exchange(here, {parent.team, parent.barriers, task.id, parent.group});
    task.body(task.payload());
    here = outer;
    for (const Dependence dependence : task.dependences()) dependence.fulfil(parent.task);
    release(Channel::children, parent.task);
    if (parent.group != 0) release(Channel::group, parent.group);
    release(Channel::barrier, parent.team, parent.barriers);
    release(Channel::team_end, parent.team);
  }

  /// First, since libgomp uses the first words of a task's data: for its event, or for its part of
  /// a loop and that loop's reductions.
  std::array<std::uintptr_t, 3> words{};
  Body body;
  void* data;
  Copier copier;
  long bytes;
  long alignment;
  Dependences given;
  std::size_t count;
  long offset;
  bool detached = false;
  bool is_loop = false;
  Place parent = here;
  Id id = 0;
};

/// The group that was current before each of the latest groups began.
std::array<Id, std::size_t{1} << 20> outer_groups;

void begin_group() {
  static constinit std::atomic<Id> last_group{0};
  const Id group = ++last_group;
  outer_groups[group % outer_groups.size()] = std::exchange(here.group, group);
}

void end_group() {
  acquire(Channel::group, here.group);
  here.group = outer_groups[here.group % outer_groups.size()];
}

template <class Index>
void run_loop(auto real, Body body, void* data, Copier copier, long bytes, long alignment,
              unsigned flags, unsigned long tasks, int priority, Index start, Index end,
              Index step) {
  const bool grouped = (flags & flag_no_group) == 0;
  if (grouped) begin_group();
  Task task(body, data, copier, bytes, alignment, Dependences(nullptr));
  task.is_loop = true;
  if ((flags & flag_reduction) != 0) std::memcpy(task.words.data(), data, sizeof task.words);
  real(Task::run, &task, Task::copy, task.offset + bytes, task.alignment, flags, tasks, priority,
       start, end, step);
  if (grouped) end_group();
}

}  // namespace
}  // namespace edgedsm::native::openmp

using namespace edgedsm::native::openmp;

extern "C" {

void GOMP_task(Body body, void* data, Copier copier, long bytes, long alignment, bool deferrable,
               unsigned flags, const std::uintptr_t* depend, int priority, void* detach) {
  Task task(body, data, copier, bytes, alignment,
            Dependences((flags & flag_depend) != 0 ? depend : nullptr));
  task.detached = (flags & flag_detach) != 0 && data != nullptr;
  EDGEDSM_LIBGOMP(GOMP_task)(Task::run, &task, Task::copy, task.offset + bytes, task.alignment,
                             deferrable, flags, depend, priority, detach);
}

void GOMP_taskloop(Body body, void* data, Copier copier, long bytes, long alignment, unsigned flags,
                   unsigned long tasks, int priority, long start, long end, long step) {
  run_loop(EDGEDSM_LIBGOMP(GOMP_taskloop), body, data, copier, bytes, alignment, flags, tasks,
           priority, start, end, step);
}

void GOMP_taskloop_ull(Body body, void* data, Copier copier, long bytes, long alignment,
                       unsigned flags, unsigned long tasks, int priority, std::uint64_t start,
                       std::uint64_t end, std::uint64_t step) {
  run_loop(EDGEDSM_LIBGOMP(GOMP_taskloop_ull), body, data, copier, bytes, alignment, flags, tasks,
           priority, start, end, step);
}

void GOMP_taskwait() {
  EDGEDSM_LIBGOMP(GOMP_taskwait)();
  acquire(Channel::children, here.task);
}

void GOMP_taskwait_depend(const std::uintptr_t* depend) {
  EDGEDSM_LIBGOMP(GOMP_taskwait_depend)(depend);
  const Dependences dependences(depend);
  for (std::size_t at = 0; at < dependences.size(); ++at) dependences[at].await(here.task);
}

void GOMP_taskgroup_start() {
  EDGEDSM_LIBGOMP(GOMP_taskgroup_start)();
  begin_group();
}

void GOMP_taskgroup_end() {
  EDGEDSM_LIBGOMP(GOMP_taskgroup_end)();
  end_group();
}

}  // extern "C"

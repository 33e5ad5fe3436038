#include "openmp/member.hpp"

#include "openmp/board.hpp"
#include "openmp/counters.hpp"
#include "openmp/scheduler.hpp"

namespace edgedsm::openmp {
namespace {

void begin_alone(Member& me, const Nesting& nesting, const Icvs& icvs) {
  me.nesting = nesting;
  me.region = me.phase = std::uint64_t{1} << 63 | reinterpret_cast<std::uintptr_t>(&me);
  me.may_cancel = environment().cancellation;
  me.task = me.implicit_task = &new_task({.icvs = icvs});
  current_member = &me;
}

}  // namespace

Member& first_member() {
  static constinit thread_local Member initial;
  begin_alone(initial = {}, {}, environment().icvs);
  distribute::at_thread_end = [] {
    current_member = nullptr;
    // A task that it left waiting for an event keeps the record.
    if (initial.implicit_task->references == 1) recycle(*initial.implicit_task);
  };
  return initial;
}

Alone::Alone(const Nesting& nesting, const Icvs& icvs) { begin_alone(me, nesting, icvs); }

Alone::~Alone() {
  finish_tasks(me);
  leave_block(me, me.scratch);
  recycle(*me.implicit_task);
  current_member = outer_;
}

// A thread arrives only when all the tasks that stem from it are done, wherever they ran. So the
// barrier itself need know nothing of tasks, though threads run others' while they wait in it.
bool barrier(Member& me, bool leaving) {
  finish_tasks(me);
  if (me.size == 1 || me.dissolved) return me.dissolved;
  return me.dissolved = meet_team(me, leaving);
}

bool meet_team(Member& me, bool vote) {
  const distribute::IdleWork others_tasks{
      [](void* own) { return may_find_tasks(*static_cast<Member*>(own)); },
      [](void* own) { run_others_tasks(*static_cast<Member*>(own)); }, &me};
  const bool result = distribute::team_barrier(vote, others_tasks);
  me.news_searched = 0;
  ++me.phase;
  me.tickets_before = me.singles_before = me.progress_before = me.loops_with_shares = 0;
  me.tickets = {};
  me.heard_from = -1;
  if (me.number == 0) clear_counters(me.phase + 1);
  return result;
}

}  // namespace edgedsm::openmp

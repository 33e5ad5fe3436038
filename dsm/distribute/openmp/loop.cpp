#include "openmp/loop.hpp"

#include <algorithm>

#include "openmp/counters.hpp"
#include "openmp/member.hpp"
#include "openmp/progress.hpp"
#include "openmp/shares.hpp"

namespace edgedsm::openmp {
namespace {

/// A ticket costs a round trip, so a thread takes enough at once to keep it busy for about ten.
constexpr std::int64_t batch_ns = 200'000;
/// With fewer chunks than these for each thread, too many would be stolen before their owners came.
constexpr std::uint64_t least_share = 8;

std::uint64_t shrinking_size(const Loop& loop, int threads) {
  const std::uint64_t left = loop.plan.iterations.count - loop.walked_iteration;
  return std::min(left, std::max(divide_up(left, threads), loop.plan.chunk));
}

/// Empty if the loop has no such chunk. A thread asks for rising numbers.
Range chunk_at(Loop& loop, int threads, std::uint64_t number) {
  const std::uint64_t count = loop.plan.iterations.count;
  if (loop.cut == Loop::Cut::blocks) {
    return number < static_cast<std::uint64_t>(threads) ? even_part(count, threads, number)
                                                        : Range{};
  }
  if (loop.cut == Loop::Cut::equal) {
    std::uint64_t begin = 0;
    if (__builtin_mul_overflow(number, loop.plan.chunk, &begin) || begin >= count) return {};
    return {begin, begin + std::min(loop.plan.chunk, count - begin)};
  }
  for (; loop.walked_number < number && loop.walked_iteration < count; ++loop.walked_number)
    loop.walked_iteration += shrinking_size(loop, threads);
  return {loop.walked_iteration, loop.walked_iteration + shrinking_size(loop, threads)};
}

std::uint64_t chunk_count(Loop& loop, int threads) {
  if (loop.cut == Loop::Cut::equal) return divide_up(loop.plan.iterations.count, loop.plan.chunk);
  chunk_at(loop, threads, UINT64_MAX);
  return loop.walked_number;
}

void fit_batch(Loop& loop) {
  const std::int64_t now = messenger().waiter().now().count();
  const std::int64_t busy_ns = now - std::exchange(loop.asked_ns, now);
  if (busy_ns < batch_ns / 2) loop.batch *= 2;
  if (busy_ns > batch_ns * 2) loop.batch = std::max<std::uint64_t>(loop.batch / 2, 1);
}

void take_more_tickets(Member& me) {
  Loop& loop = me.loop;
  std::uint64_t limit = 0;
  if (me.nodes > 1 && loop.cut == Loop::Cut::equal && loop.plan.order != Order::sections) {
    fit_batch(loop);
    limit = me.tickets_before + chunk_count(loop, me.size);
  }
  me.tickets = take_tickets(me, loop.batch, limit);
  loop.batch = me.tickets.size();
}

// GCC's code for `lastprivate` counts on the loop's last chunk being its thread's last.
bool next_from_shares(Member& me) {
  Loop& loop = me.loop;
  const std::uint64_t chunks = chunk_count(loop, me.size);
  while (loop.taken.empty() && loop.victim != me.size) {
    fit_batch(loop);
    loop.taken = take_from_shares(me, chunks, loop.batch);
    loop.batch = loop.taken.size();
    if (loop.taken.end != chunks) continue;
    --loop.taken.end;
    loop.holds_last = true;
  }
  if (loop.taken.empty() && !std::exchange(loop.holds_last, false)) return false;
  loop.current = chunk_at(loop, me.size, loop.taken.empty() ? chunks - 1 : loop.taken.begin++);
  return true;
}

// The loops of a phase number their tickets on from each other, so that threads may be any number
// of `nowait` loops apart. A ticket beyond this loop is kept for the one that it belongs to.
bool next_by_ticket(Member& me) {
  Loop& loop = me.loop;
  if (loop.current.end != loop.plan.iterations.count) {
    if (me.tickets.empty()) take_more_tickets(me);
    loop.current = chunk_at(loop, me.size, me.tickets.begin - me.tickets_before);
    if (!loop.current.empty()) {
      ++me.tickets.begin;
      return true;
    }
  }
  me.tickets_before += chunk_count(loop, me.size);
  return false;
}

bool next_dealt(Member& me) {
  Loop& loop = me.loop;
  const bool in_order =
      me.size > 1 && (loop.plan.order == Order::ordered || loop.plan.order == Order::doacross);
  if (!loop.current.empty()) {
    if (in_order) finish_chunk_in_order(me);
    loop.number += me.size;
  }
  loop.current = chunk_at(loop, me.size, loop.number);
  if (in_order && loop.current.empty()) finish_loop_in_order(me);
  return !loop.current.empty();
}

}  // namespace

void begin_loop(Member& me, const LoopPlan& plan) {
  Loop& loop = me.loop = {.plan = plan, .number = static_cast<std::uint64_t>(me.number)};
  Schedule& schedule = loop.plan.schedule;
  if (schedule == Schedule::runtime) {
    schedule = me.task->job.icvs.schedule;
    loop.plan.chunk = me.task->job.icvs.chunk;
    if (me.task->job.icvs.monotonic && plan.order == Order::nonmonotonic)
      loop.plan.order = Order::none;
  }
  const bool is_static = schedule == Schedule::fixed || schedule == Schedule::automatic;
  const bool alone = me.size == 1;
  if (schedule == Schedule::automatic || (is_static && loop.plan.chunk == 0) ||
      (alone && plan.order != Order::sections)) {
    return;
  }
  loop.plan.chunk = std::max<std::uint64_t>(loop.plan.chunk, 1);
  const bool shrinks = schedule == Schedule::guided && plan.order != Order::doacross;
  loop.cut = shrinks ? Loop::Cut::shrinking : Loop::Cut::equal;
  // Threads that wait for each other in order also come back for more in that order. Dealing gives
  // the same result with no tickets, and tells each thread whom it waits for.
  if (is_static || alone || plan.order == Order::ordered || plan.order == Order::doacross) return;
  loop.source = Loop::Source::tickets;
  if (me.nodes == 1 || shrinks || loop.plan.order != Order::nonmonotonic) return;
  const std::uint64_t chunks = chunk_count(loop, me.size);
  if (chunks < least_share * me.size || chunks > most_shared_chunks) return;
  loop.source = Loop::Source::shares;
  loop.number_with_shares = me.loops_with_shares++;
  loop.victim = me.number;
}

bool next_chunk(Member& me) {
  multiedge::virtual_time::count_step();
  return me.loop.source == Loop::Source::dealt     ? next_dealt(me)
         : me.loop.source == Loop::Source::tickets ? next_by_ticket(me)
                                                   : next_from_shares(me);
}

int dealt_to(const Member& me, std::uint64_t iteration) {
  const LoopPlan& plan = me.loop.plan;
  if (me.loop.cut == Loop::Cut::equal) return static_cast<int>(iteration / plan.chunk % me.size);
  const std::uint64_t size = plan.iterations.count / me.size;
  const std::uint64_t larger = plan.iterations.count % me.size;
  return static_cast<int>(iteration < larger * (size + 1) ? iteration / (size + 1)
                                                          : (iteration - larger) / size);
}

}  // namespace edgedsm::openmp

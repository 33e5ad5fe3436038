#include "openmp/progress.hpp"

#include <mutex>

#include "openmp/messages.hpp"

namespace edgedsm::openmp {
namespace {

constexpr std::uint64_t all_done = UINT64_MAX;

struct AwaitProgress {
  static constexpr Verb verb = Verb::await_progress;
  Caller caller;
  std::uint64_t phase;
  std::uint64_t wanted;
  int asker;
  int thread;

  void arrive(NodeId) const;
};

struct ParkedRequest {
  AwaitProgress request;
  ParkedRequest* next;
};

/// Only its thread writes `phase` and `count`.
struct alignas(64) Progress {
  std::atomic<std::uint64_t> phase;
  std::atomic<std::uint64_t> count;
  /// Threads that wait for it, here or elsewhere. A watcher adds itself and then reads the count;
  /// the thread does the reverse, so one sees the other.
  std::atomic<int> watchers;
  /// Needs the mutex.
  ParkedRequest* parked;

  std::uint64_t in(std::uint64_t own_phase) const {
    const std::uint64_t reached = phase;
    return reached < own_phase ? 0 : reached > own_phase ? all_done : count.load();
  }
};

constinit std::array<Progress, max_workers> progress_of{};
/// By asker, since a thread asks one thing at a time.
constinit std::array<ParkedRequest, max_workers> parked_requests{};
constinit std::mutex parking_mutex;

/// Takes one request that can be answered off the thread's list.
std::optional<AwaitProgress> unpark(Progress& progress) {
  const std::scoped_lock lock(parking_mutex);
  for (ParkedRequest** link = &progress.parked; *link != nullptr; link = &(*link)->next) {
    const AwaitProgress request = (*link)->request;
    if (progress.in(request.phase) < request.wanted) continue;
    *link = (*link)->next;
    --progress.watchers;
    return request;
  }
  return std::nullopt;
}

void answer_parked(Progress& progress) {
  while (const std::optional<AwaitProgress> request = unpark(progress)) {
    // Read first: the release must cover all that the answer vouches for.
    const std::uint64_t reached = progress.in(request->phase);
    messenger().release();
    messenger().reply_stamped(request->caller, traffic::lock, reached);
  }
}

void AwaitProgress::arrive(NodeId) const {
  Progress& progress = progress_of[thread];
  {
    const std::scoped_lock lock(parking_mutex);
    parked_requests[asker] = {*this, progress.parked};
    progress.parked = &parked_requests[asker];
    ++progress.watchers;
  }
  answer_parked(progress);
}

const Listening<AwaitProgress> progress_requests;

void advance(int thread, std::uint64_t phase, std::uint64_t count) {
  Progress& progress = progress_of[thread];
  in_turn();
  progress.count = count;
  if (progress.phase.load(std::memory_order_relaxed) != phase) progress.phase = phase;
  if (progress.watchers == 0) return;
  inside([&progress, remote = messenger().nodes() > 1] {
    messenger().waiter().wake();
    if (remote) answer_parked(progress);
  });
}

void advance(const Member& me, std::uint64_t in_loop) {
  advance(me.number, me.phase, me.progress_before + in_loop);
}

void await_here(int thread, std::uint64_t phase, std::uint64_t wanted) {
  Progress& progress = progress_of[thread];
  if (progress.in(phase) >= wanted) return;
  inside([&progress, thread, phase, wanted] {
    const Booked waiting(messenger().probe(), Activity::lock);
    ++progress.watchers;
    messenger().waiter().block("an iteration of thread", thread,
                               [&] { return progress.in(phase) >= wanted; });
    --progress.watchers;
  });
}

std::uint64_t await_there(NodeId node, AwaitProgress request) {
  const Booked waiting(messenger().probe(), Activity::lock);
  Call call;
  request.caller = messenger().caller(call);
  send(node, request);
  messenger().waiter().block("an iteration of thread", request.thread, [&] { return call.done(); });
  messenger().protocol().acquire();
  return messenger().wait(call);
}

void await(Member& me, int thread, std::uint64_t in_loop) {
  const std::uint64_t wanted = me.progress_before + in_loop;
  if (thread == me.number || (thread == me.heard_from && wanted <= me.heard_progress)) return;
  const NodeId node = node_id(distribute::team_node_of(thread));
  if (node == messenger().self()) return await_here(thread, me.phase, wanted);
  const AwaitProgress request{{}, me.phase, wanted, me.number, thread};
  me.heard_progress = inside([node, request] { return await_there(node, request); });
  me.heard_from = thread;
}

}  // namespace

void begin_ordered(Member& me) {
  Loop& loop = me.loop;
  if (me.size == 1 || std::exchange(loop.has_turn, true) || loop.number == 0) return;
  await(me, (me.number + me.size - 1) % me.size, loop.current.begin);
}

// An iteration has one ordered region at most, so the next thread need not wait for the rest of it.
void end_ordered(Member& me) {
  if (me.size > 1 && me.loop.current.size() == 1) advance(me, me.loop.current.end);
}

void post_iteration(Member& me, std::uint64_t position) {
  if (me.size > 1) advance(me, position + 1);
}

void await_iteration(Member& me, std::uint64_t position) {
  if (me.size > 1) await(me, dealt_to(me, position / me.loop.inner_iterations), position + 1);
}

void finish_chunk_in_order(Member& me) {
  if (me.loop.plan.order == Order::ordered) begin_ordered(me);
  me.loop.has_turn = false;
  advance(me, me.loop.current.end * me.loop.inner_iterations);
}

void finish_loop_in_order(Member& me) {
  me.progress_before += me.loop.plan.iterations.count * me.loop.inner_iterations;
}

// The others may go on into the next phase before they find out.
void abandon_order(const Member& me) {
  advance(me.number, me.dissolved ? me.phase : me.phase + 1, all_done);
}

}  // namespace edgedsm::openmp

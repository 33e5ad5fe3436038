#include "openmp/counters.hpp"

#include <algorithm>

#include "openmp/messages.hpp"

namespace edgedsm::openmp {
namespace {

struct PhaseCounters {
  alignas(64) std::atomic<std::uint64_t> tickets;
  alignas(64) std::atomic<std::uint64_t> singles;
};
/// One set is in use while the other is cleared.
constinit std::array<PhaseCounters, 2> phase_counters{};

/// The barriers around a `copyprivate` order the accesses.
constinit struct {
  std::uint64_t phase = 0;
  void* data = nullptr;
} copied;

struct TakeTickets {
  static constexpr Verb verb = Verb::take_tickets;
  Caller caller;
  std::uint64_t phase;
  std::uint64_t most;
  std::uint64_t limit;
  std::uint64_t threads;

  Range take_here() const {
    std::atomic<std::uint64_t>& counter = phase_counters[phase % 2].tickets;
    if (most == 1) {
      const std::uint64_t ticket = counter.fetch_add(1, std::memory_order_relaxed);
      return {ticket, ticket + 1};
    }
    for (std::uint64_t first = counter.load(std::memory_order_relaxed);;) {
      const std::uint64_t fair = first < limit ? (limit - first) / (2 * threads) : 0;
      const std::uint64_t end = first + std::clamp<std::uint64_t>(fair, 1, most);
      if (counter.compare_exchange_weak(first, end, std::memory_order_relaxed)) return {first, end};
    }
  }
  void arrive(NodeId) const { messenger().reply(caller, packed(take_here())); }
};

/// How long thread 0's node has for coming to a `single` at which another node waits. There it
/// costs least, since `main`'s data and files are there. But its threads may be waiting for the
/// result.
constexpr std::chrono::milliseconds single_patience{10};

/// The `single` constructs of the whole job in their order. It may wrap around.
std::uint64_t place_of_single(std::uint64_t phase, std::uint64_t number) {
  return (phase << 32) + number;
}

/// Away from thread 0's node: the place after the last `single` that is known to have its thread.
constinit std::atomic<std::uint64_t> singles_heard_of{0};

bool has_heard_of(std::uint64_t place) {
  return static_cast<std::int64_t>(singles_heard_of - place) > 0;
}

struct SingleClaimed {
  static constexpr Verb verb = Verb::single_claimed;
  std::uint64_t place;

  void arrive(NodeId) const {
    for (std::uint64_t old = singles_heard_of;
         !has_heard_of(place) && !singles_heard_of.compare_exchange_weak(old, place + 1);) {
    }
    messenger().waiter().wake();
  }
};

struct ClaimSingle {
  static constexpr Verb verb = Verb::claim_single;
  Caller caller;
  std::uint64_t phase;
  std::uint64_t number;
  std::int64_t nodes;

  bool claim_here() const {
    std::uint64_t unclaimed = number;
    return phase_counters[phase % 2].singles.compare_exchange_strong(unclaimed, number + 1,
                                                                     std::memory_order_relaxed);
  }
  void tell_other_nodes() const {
    for (int node = 0; node < nodes; ++node) {
      if (node_id(node) != messenger().self())
        send(node_id(node), SingleClaimed{place_of_single(phase, number)});
    }
  }
  void arrive(NodeId) const {
    const bool won = claim_here();
    if (won) tell_other_nodes();
    messenger().reply(caller, won ? 1 : 0);
  }
};

struct PublishCopied {
  static constexpr Verb verb = Verb::publish_copied;
  Caller caller;
  std::uint64_t phase;
  void* data;

  void arrive(NodeId) const {
    copied = {phase, data};
    messenger().reply(caller);
  }
};

struct ReadCopied {
  static constexpr Verb verb = Verb::read_copied;
  Caller caller;
  std::uint64_t phase;

  void arrive(NodeId) const {
    messenger().reply(caller, copied.phase == phase ? address_of(copied.data) : 0);
  }
};

const Listening<TakeTickets> ticket_requests;
const Listening<ClaimSingle> single_requests;
const Listening<SingleClaimed> single_notices;
const Listening<PublishCopied> copy_offers;
const Listening<ReadCopied> copy_requests;

}  // namespace

Range take_tickets(const Member& me, std::uint64_t most, std::uint64_t limit) {
  const TakeTickets request{
      {}, me.phase, std::min(most, largest_batch), limit, static_cast<std::uint64_t>(me.size)};
  in_turn();
  if (messenger().self() == me.leading_node) return request.take_here();
  return unpacked(ask_for_chunks(me.leading_node, request));
}

bool claim_single(Member& me) {
  if (me.size == 1) return true;
  const ClaimSingle request{{}, me.phase, me.singles_before++, me.nodes};
  in_turn();
  if (messenger().self() == me.leading_node) {
    const bool won = request.claim_here();
    if (won && me.nodes > 1) inside([request] { request.tell_other_nodes(); });
    return won;
  }
  const std::uint64_t place = place_of_single(request.phase, request.number);
  return !has_heard_of(place) && inside([request, place, node = me.leading_node] {
    const Booked waiting(messenger().probe(), Activity::barrier);
    return !messenger().wait_for(single_patience, [place] { return has_heard_of(place); }) &&
           ask(node, request) != 0;
  });
}

void clear_counters(std::uint64_t phase) {
  PhaseCounters& counters = phase_counters[phase % 2];
  counters.tickets.store(0, std::memory_order_relaxed);
  counters.singles.store(0, std::memory_order_relaxed);
}

void publish_copied(const Member& me, void* data) {
  inside([offer = PublishCopied{{}, me.phase, data}, node = me.leading_node] { ask(node, offer); });
}

void* read_copied(const Member& me, std::uint64_t phase) {
  return reinterpret_cast<void*>(inside([phase, node = me.leading_node] {
    const Booked waiting(messenger().probe(), Activity::barrier);
    return ask(node, ReadCopied{.phase = phase});
  }));
}

}  // namespace edgedsm::openmp

#include "openmp/counters.hpp"

#include <algorithm>

#include "openmp/messages.hpp"

namespace edgedsm::openmp {
namespace {

/// A reply holds the first ticket, and in its low bits how many there are.
constexpr int batch_bits = 16;
constexpr std::uint64_t largest_batch = (1 << batch_bits) - 1;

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
  void arrive(NodeId) const {
    const Range taken = take_here();
    invariant(taken.begin >> (64 - batch_bits) == 0, "a phase has fewer than 2^48 chunks");
    messenger().reply(caller, taken.begin << batch_bits | taken.size());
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
const Listening<ReadCopied> copy_requests;

}  // namespace

Range take_tickets(const Member& me, std::uint64_t most, std::uint64_t limit) {
  const TakeTickets request{
      {}, me.phase, std::min(most, largest_batch), limit, static_cast<std::uint64_t>(me.size)};
  in_turn();
  if (messenger().self() == me.leading_node) return request.take_here();
  const std::uint64_t reply = inside([request, node = me.leading_node] {
    const Booked waiting(messenger().probe(), Activity::lock);
    return ask(node, request);
  });
  return {reply >> batch_bits, (reply >> batch_bits) + (reply & largest_batch)};
}

bool claim_single(Member& me) {
  if (me.size == 1) return true;
  if (messenger().self() != me.leading_node) return false;
  in_turn();
  std::uint64_t unclaimed = me.singles_before++;
  return phase_counters[me.phase % 2].singles.compare_exchange_strong(unclaimed, unclaimed + 1,
                                                                      std::memory_order_relaxed);
}

void clear_counters(std::uint64_t phase) {
  PhaseCounters& counters = phase_counters[phase % 2];
  counters.tickets.store(0, std::memory_order_relaxed);
  counters.singles.store(0, std::memory_order_relaxed);
}

void publish_copied(const Member& me, void* data) {
  copied.phase = me.phase;
  copied.data = data;
}

void* read_copied(const Member& me, std::uint64_t phase) {
  return reinterpret_cast<void*>(inside([phase, node = me.leading_node] {
    const Booked waiting(messenger().probe(), Activity::barrier);
    return ask(node, ReadCopied{.phase = phase});
  }));
}

}  // namespace edgedsm::openmp

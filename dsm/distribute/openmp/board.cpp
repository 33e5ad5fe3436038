#include "openmp/board.hpp"

#include <cstdlib>

#include "openmp/messages.hpp"

namespace edgedsm::openmp {

namespace {

/// Used on node 0, where the first board to be proposed becomes the one.
constinit std::atomic<Board*> known_board{nullptr};

struct FindBoard {
  static constexpr Verb verb = Verb::find_board;
  Caller caller;
  Board* proposed;

  void arrive(NodeId) const {
    Board* first = nullptr;
    if (known_board.compare_exchange_strong(first, proposed)) first = proposed;
    messenger().reply_stamped(caller, traffic::other, address_of(first));
  }
};

const Listening<FindBoard> board_requests;

void discard(Agreed* agreed) {
  std::free(agreed->block);
  std::free(agreed);
}

Agreed* new_agreed(const Member& me, std::size_t bytes, std::size_t alignment) {
  auto* agreed = static_cast<Agreed*>(shared_zeros(sizeof(Agreed), alignof(Agreed)));
  *agreed = {nullptr, me.region, me.agreements, me.size, shared_zeros(bytes, alignment)};
  return agreed;
}

/// Also drops blocks of earlier regions, which cancellation kept some thread from leaving.
void sweep(Board& shared, std::uint64_t region) {
  for (Agreed** link = &shared.agreed; *link != nullptr;) {
    if ((*link)->users == 0 || (*link)->region != region) {
      discard(std::exchange(*link, (*link)->next));
    } else {
      link = &(*link)->next;
    }
  }
}

}  // namespace

Board& board() {
  static constinit thread_local Board* acquired = nullptr;
  if (acquired != nullptr) return *acquired;
  auto* proposed = static_cast<Board*>(shared_zeros(sizeof(Board), alignof(Board)));
  acquired = reinterpret_cast<Board*>(inside([proposed] {
    if (messenger().nodes() > 1) messenger().release();
    const std::uint64_t found = ask(NodeId{0}, FindBoard{.proposed = proposed}, Stamp::with);
    messenger().protocol().acquire();
    return found;
  }));
  if (acquired != proposed) std::free(proposed);
  return *acquired;
}

Agreed& agree_on_block(Member& me, std::size_t bytes, std::size_t alignment) {
  ++me.agreements;
  if (me.size == 1) return *new_agreed(me, bytes, alignment);
  Board& shared = board();
  edsm_lock(&shared.lock);
  Agreed* found = shared.agreed;
  while (found != nullptr && (found->region != me.region || found->number != me.agreements))
    found = found->next;
  if (found == nullptr) {
    found = new_agreed(me, bytes, alignment);
    found->next = std::exchange(shared.agreed, found);
  }
  edsm_unlock(&shared.lock);
  return *found;
}

void leave_block(const Member& me, Agreed* agreed) {
  if (agreed == nullptr) return;
  if (me.size == 1) return discard(agreed);
  Board& shared = board();
  edsm_lock(&shared.lock);
  if (--agreed->users == 0) sweep(shared, me.region);
  edsm_unlock(&shared.lock);
}

}  // namespace edgedsm::openmp

#include "sync/barrier_manager.hpp"

#include <algorithm>

namespace edgedsm {

struct BarrierManager::Arrival {
  static constexpr Kind kind = Kind::barrier_arrival;
  Caller caller;
  std::uintptr_t barrier;
  std::uint32_t workers;
  std::uint16_t is_worker;
  std::uint16_t works;
};

static_assert(max_workers < 1 << 11);

BarrierManager::BarrierManager(Messenger& messenger, Teams& teams)
    : messenger_(messenger), teams_(teams), mutex_(messenger.waiter()), arrivals_(messenger) {
  messenger.on_stamped<Arrival>([this](NodeId, const Arrival& arrival) { count(arrival); });
}

void BarrierManager::arrive(std::uintptr_t barrier, int workers, bool works, Call& call) {
  // Only node 0 knows how many workers there are.
  const bool may_be_all = static_cast<std::size_t>(workers) >= messenger_.nodes();
  messenger_.release();
  messenger_.send_stamped(
      may_be_all ? NodeId{0} : messenger_.manager_of(barrier),
      Arrival{messenger_.caller(call), barrier, static_cast<std::uint32_t>(workers),
              messenger_.waiter().this_thread().worker >= 0, works});
}

void BarrierManager::count(const Arrival& arrival) {
  const std::scoped_lock guard(mutex_);
  has_seen_other_threads_ |= arrival.is_worker == 0;
  if (arrivals_.push(arrival.barrier, arrival.caller) < arrival.workers) return;

  std::array<std::uint32_t, max_nodes> shares{};
  arrivals_.for_each(arrival.barrier, [&](Caller caller) { ++shares[index(caller.node)]; });
  const bool is_on_every_node =
      std::ranges::count(std::span(shares).first(messenger_.nodes()), 0U) == 0;
  const bool may_learn = is_on_every_node && arrival.works == 0 && !has_seen_other_threads_;
  Answer answer{1, 0, 0, 0};
  answer.era = may_learn ? teams_.begin_roster(static_cast<int>(arrival.workers)) : 0;
  answer.size = arrival.workers;
  while (const std::optional<Caller> caller = arrivals_.pop(arrival.barrier)) {
    answer.share = shares[index(caller->node)];
    messenger_.reply_stamped(*caller, traffic::barrier, std::bit_cast<std::uint64_t>(answer));
    answer.chosen = 0;
  }
}

}  // namespace edgedsm

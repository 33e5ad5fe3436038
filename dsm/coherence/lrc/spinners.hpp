// Threads that spin on a word of another node's.
//
// Each turn of such a loop would take a round trip, and interrupt the home. So the thread says
// which value it is tired of, and the home *parks* its request until the word changes or a time is
// up. The atomic runs when it is answered, so parking decides only when that is, and never its
// result.
#pragma once

#include <vector>

#include "base/atomic_operation.hpp"
#include "net/messenger.hpp"

namespace edgedsm::lrc {

struct Patience {
  /// Zero if the request must be answered at once.
  Duration time;
  std::uint64_t value;
};

/// For an atomic that the thread is about to ask another node for.
inline Patience patience_of(const Thread::RemoteSpin& spin, std::uintptr_t word, Duration now,
                            const Tuning& tuning) {
  if (word != spin.word) return {};
  // Two looks at a word are no loop yet.
  if (spin.turns >= 2 && now - spin.answered_at <= tuning.spin_gap)
    return {std::min(4 * (now - spin.began_at), tuning.longest_parking), spin.value};
  return spin.habit ? Patience{tuning.longest_parking, *spin.habit} : Patience{};
}

/// For its answer. A thread that has spun on a value until it changed will probably do so again.
inline void note_answer(Thread::RemoteSpin& spin, std::uintptr_t word,
                        const AtomicOperation& operation, std::uint64_t old, Duration asked_at,
                        Duration now, const Tuning& tuning) {
  const bool is_idle = !operation.changes(old);
  if (word != spin.word && !is_idle) return;
  if (word != spin.word) spin = {word};
  const bool follows = spin.turns != 0 && asked_at - spin.answered_at <= tuning.spin_gap;
  if (is_idle && old == spin.habit) spin.habit.reset();
  if (follows && old != spin.value && !operation.changes(spin.value)) spin.habit = spin.value;
  if (!follows || old != spin.value) spin = {word, old, 0, asked_at, {}, spin.habit};
  spin.turns = is_idle ? spin.turns + 1 : 0;
  spin.answered_at = now;
}

/// The home's side. A page's gate stays closed while it has a parked request, so that the home sees
/// its own threads' stores too.
template <class Request>
class ParkedRequests {
 public:
  /// `run` is called with no lock, for a request that has waited enough.
  ParkedRequests(Messenger& messenger, std::function<void(const Request&)> run)
      : messenger_(messenger), run_(std::move(run)) {
    parked_.reserve(messenger.nodes() * messenger.tuning().threads_per_node);
    messenger.on_alarm([this] { run_due(std::nullopt); });
  }

  // These two need the page's lock.
  /// Returns false if there is no room.
  bool park(const Request& request) {
    const std::scoped_lock lock(mutex_);
    if (parked_.size() == parked_.capacity()) return false;
    parked_.push_back({request, messenger_.waiter().now() + request.patience.time});
    ++count_;
    messenger_.fabric().set_alarm(request.patience.time);
    atomics_parked_.add();
    return true;
  }
  bool has_any(Page page) {
    if (count_ == 0) return false;
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(
        parked_, [&](const Entry& entry) { return entry.request.place.page == page; });
  }

  /// Runs the requests whose time is up, and those for a word that has been changed.
  void run_due(std::optional<ProgramView::Place> changed);

 private:
  struct Entry {
    Request request;
    Duration until;
  };

  Messenger& messenger_;
  std::function<void(const Request&)> run_;
  Counter& atomics_parked_ = messenger_.probe().counter("atomics_parked");
  Mutex mutex_{messenger_.waiter()};
  std::vector<Entry> parked_;
  std::atomic<std::size_t> count_{0};
};

template <class Request>
void ParkedRequests<Request>::run_due(std::optional<ProgramView::Place> changed) {
  while (count_ != 0) {
    std::unique_lock lock(mutex_);
    const Duration now = messenger_.waiter().now();
    const auto due = std::ranges::find_if(parked_, [&](const Entry& entry) {
      const auto [page, offset] = entry.request.place;
      return changed ? page == changed->page && offset / 8 == changed->offset / 8
                     : entry.until <= now;
    });
    if (due == parked_.end()) {
      if (changed || parked_.empty()) return;
      return messenger_.fabric().set_alarm(std::ranges::min(parked_, {}, &Entry::until).until -
                                           now);
    }
    Request request = due->request;
    parked_.erase(due);
    --count_;
    lock.unlock();
    request.patience = {};
    run_(request);
  }
}

}  // namespace edgedsm::lrc

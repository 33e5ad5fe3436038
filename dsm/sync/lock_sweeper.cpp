#include "sync/lock_sweeper.hpp"

#include <algorithm>
#include <deque>

namespace edgedsm {
namespace {

constexpr std::size_t places_at_once = 4096;
/// The answer has a bit for each.
constexpr std::size_t locks_a_message = 64;

}  // namespace

struct LockSweeper::Destroyed {
  static constexpr Kind kind = Kind::locks_destroyed;
  std::uint64_t locks;
};

struct LockSweeper::Farewell {
  static constexpr Kind kind = Kind::lock_farewell;
  Caller caller;
};

/// The locks' addresses follow it.
struct LockSweeper::Withdrawal {
  static constexpr Kind kind = Kind::lock_withdrawal;
  Caller caller;
};

LockSweeper::LockSweeper(Messenger& messenger, Locks& locks)
    : messenger_(messenger), locks_(locks) {
  messenger.on<Destroyed>(
      [this](NodeId, const Destroyed& destroyed, ConstBytes) { count_gone(destroyed.locks); });
  messenger.on_stamped<Farewell>(
      [this](NodeId, const Farewell& farewell) { messenger_.reply(farewell.caller); });
  messenger.on<Withdrawal>([this](NodeId holder, const Withdrawal& request, ConstBytes addresses) {
    std::uint64_t withdrawn = 0;
    for (std::uint64_t bit = 1; !addresses.empty(); bit <<= 1)
      withdrawn |= locks_.queue_->withdraw(take<std::uintptr_t>(addresses), holder) ? bit : 0;
    messenger_.reply(request.caller, withdrawn);
  });
}

void LockSweeper::note_destroyed(std::size_t locks) {
  for (std::size_t node = 0; node < messenger_.nodes(); ++node)
    messenger_.send(node_id(node), Destroyed{locks});
}

std::size_t LockSweeper::count_in(std::uintptr_t first, std::size_t bytes) {
  constexpr std::size_t sample = 64;
  constexpr std::size_t prime_stride = 2654435761;
  if (locks_.records_.size() < messenger_.tuning().locks_to_sweep) return 0;
  const std::size_t places = locks_.records_.places();
  std::size_t hits = 0;
  for (std::size_t draw = samples_ += sample, end = draw + sample; draw != end; ++draw) {
    const std::size_t place = draw * prime_stride % places;
    locks_.records_.for_each(place, place + 1, [&](std::uintptr_t address, const Locks::Record&) {
      hits += Locks::object_of(address) - first < bytes ? 1 : 0;
    });
  }
  return hits * places / sample;
}

void LockSweeper::count_gone(std::size_t locks) {
  const std::size_t records = locks_.records_.size();
  const std::size_t gone = gone_ += locks;
  if (2 * gone < records) return;
  gone_ = 0;
  if (records >= messenger_.tuning().locks_to_sweep) on_due();
}

void LockSweeper::sweep() {
  for (std::size_t first = 0; first < locks_.records_.places(); first += places_at_once) {
    retiring_.clear();
    sift(first, first + places_at_once, true);
    if (retiring_.empty()) continue;
    say_farewell();
    withdraw_tokens();
    sift(first, first + places_at_once, false);
  }
  locks_.records_.trim();
  locks_.queue_->trim();
}

void LockSweeper::sift(std::size_t first, std::size_t end, bool retires) {
  const std::scoped_lock guard(locks_.mutex_);
  locks_.records_.for_each(first, end, [&](std::uintptr_t address, Locks::Record& record) {
    if (record.first != nullptr || record.requested || record.wanted) return;
    if ((record.bits & Locks::has_token) == 0) return locks_.records_.erase(address);
    if (!retires || (record.bits.fetch_or(Locks::queued) & Locks::held) != 0) return;
    record.retiring = true;
    retiring_.push_back(address);
  });
}

void LockSweeper::say_farewell() {
  if (messenger_.nodes() == 1) return;
  messenger_.release();
  Call heard{.pending = messenger_.nodes() - 1};
  for (std::size_t node = 0; node < messenger_.nodes(); ++node) {
    if (node_id(node) != messenger_.self())
      messenger_.send_stamped(node_id(node), Farewell{messenger_.caller(heard)}, traffic::lock);
  }
  messenger_.wait(heard);
}

void LockSweeper::withdraw_tokens() {
  // One node alone has no queues.
  if (messenger_.nodes() == 1) {
    for (const std::uintptr_t lock : retiring_) locks_.end_retiring(lock, true);
    return retired_.add(retiring_.size());
  }
  struct Question {
    std::span<const std::uintptr_t> locks;
    Call answer;
  };
  std::deque<Question> questions;
  const auto manager_of = [this](std::uintptr_t lock) { return messenger_.manager_of(lock); };
  std::ranges::sort(retiring_, {}, [&](auto lock) { return std::pair(manager_of(lock), lock); });
  for (std::span<const std::uintptr_t> left = retiring_; !left.empty();) {
    const NodeId manager = manager_of(left.front());
    const std::span managed(left.begin(), std::ranges::upper_bound(left, manager, {}, manager_of));
    Question& question = questions.emplace_back();
    question.locks = managed.first(std::min(managed.size(), locks_a_message));
    left = left.subspan(question.locks.size());
    messenger_.send(manager, Withdrawal{messenger_.caller(question.answer)},
                    std::as_bytes(question.locks));
  }
  for (Question& question : questions) {
    std::uint64_t withdrawn = messenger_.wait(question.answer);
    for (const std::uintptr_t lock : question.locks) {
      const bool is_lost = (std::exchange(withdrawn, withdrawn >> 1) & 1) != 0;
      while (is_lost && !locks_.queue_->drop(lock)) messenger_.pause(std::chrono::microseconds(10));
      locks_.end_retiring(lock, is_lost);
      retired_.add(is_lost ? 1 : 0);
    }
  }
}

}  // namespace edgedsm

#include "coherence/lrc/home_atomics.hpp"

namespace edgedsm::lrc {

/// Followed by the versions that the home must hold, and a stamp.
struct HomeAtomics::Request {
  static constexpr Kind kind = Kind::atomic_request;
  /// Exactly one of the two is answered.
  Caller done;
  Caller refused;
  ProgramView::Place place;
  AtomicOperation operation;
};

HomeAtomics::HomeAtomics(const ProtocolParts& parts, PageStates& pages, Versions& versions,
                         HomeCopies& copies, Intervals& intervals, Protocol& protocol)
    : messenger_(parts.messenger),
      memory_(parts.memory),
      homes_(parts.homes),
      pages_(pages),
      versions_(versions),
      copies_(copies),
      intervals_(intervals),
      protocol_(protocol),
      remote_atomics_(messenger_.probe().counter("remote_atomics")) {
  messenger_.on<Request>(
      [this](NodeId from, const Request& request, ConstBytes body) { serve(from, request, body); });
}

std::uint64_t HomeAtomics::perform(ProgramView::Place place, const AtomicOperation& operation,
                                   Ordering order) {
  PageLock lock(pages_);
  if (!memory_.is_protected()) return run_here(place, operation);
  if (releases(order)) owed_release_ = messenger_.next_release();
  if (!homes_.known(place.page)) {
    lock.unlock();
    const Booked waiting(messenger_.probe(), Activity::data);
    homes_.find({place.page, 1});
    lock.lock();
  }
  const NodeId home = *homes_.known(place.page);
  if (home == messenger_.self()) {
    const std::uint64_t old = run_here(place, operation);
    acquires(order) ? catch_up(lock) : lock.unlock();
    // A loop of atomics at the home may be waiting for a peer's, which would otherwise wake a
    // thread.
    messenger_.fabric().glance();
    return old;
  }
  lock.unlock();
  std::optional<std::uint64_t> old;
  while (!old) old = ask(home, place, operation);
  // Even a relaxed one, or a plain read could find an older value in this node's copy.
  protocol_.acquire();
  return *old;
}

void HomeAtomics::fence(Ordering order) {
  PageLock lock(pages_);
  if (releases(order)) owed_release_ = messenger_.next_release();
  if (acquires(order)) catch_up(lock);
}

void HomeAtomics::publish(Page page, PageLock& lock) {
  const std::uint64_t owed = owed_release_;
  const bool owes = !messenger_.has_released(owed);
  if (!owes) intervals_.release_page(page);
  lock.unlock();
  if (owes) messenger_.release();
  invariant(messenger_.has_released(owed), "an owed release is made before an atomic leaves");
}

void HomeAtomics::catch_up(PageLock& lock) {
  const std::uint64_t served = served_;
  const bool behind = acquired_ < served;
  lock.unlock();
  if (!behind) return;
  protocol_.acquire();
  const PageLock again(pages_);
  acquired_ = std::max(acquired_, served);
}

std::optional<std::uint64_t> HomeAtomics::ask(NodeId home, ProgramView::Place place,
                                              const AtomicOperation& operation) {
  const Booked waiting(messenger_.probe(), Activity::lock);
  PageLock lock(pages_);
  publish(place.page, lock);
  std::array<std::byte, Timestamp::most_bytes + sizeof(Messenger::StampBuffer)> buffer;
  Bytes room = buffer;
  lock.lock();
  versions_.required(home).write(room);
  lock.unlock();
  room = room.subspan(messenger_.write_stamp(home, room).size());
  Call done;
  Call refused;
  messenger_.send(home,
                  Request{messenger_.caller(done), messenger_.caller(refused), place, operation},
                  {buffer.data(), room.data()}, Flags::backward_fence | Flags::more);
  messenger_.waiter().wait_until([&] { return done.done() || refused.done(); });
  if (refused.done()) return std::nullopt;
  remote_atomics_.add();
  return messenger_.wait(done);
}

void HomeAtomics::serve(NodeId from, const Request& request, ConstBytes body) {
  const Timestamp earlier_diffs = Timestamp::read(body, messenger_.nodes());
  messenger_.read_stamp(from, body);
  if (!versions_.at_home().covers(earlier_diffs)) return messenger_.reply(request.refused);
  PageLock lock(pages_);
  pages_.learn_own({request.place.page, 1});
  const std::uint64_t old = run_here(request.place, request.operation);
  ++served_;
  publish(request.place.page, lock);
  messenger_.reply_stamped(request.done, traffic::lock, old);
}

std::uint64_t HomeAtomics::run_here(ProgramView::Place place, const AtomicOperation& operation) {
  std::byte* const object = memory_.data({place.page, 1}).data() + place.offset;
  std::uint64_t old = 0;
  std::memcpy(&old, object, operation.bytes);
  const std::uint64_t value = operation.result(old);
  if (value == old) return old;
  if (memory_.is_protected()) {
    invariant(at_home(pages_.state(place.page)), "an atomic runs at its word's home");
    messenger_.probe().note(place.page, "an atomic stores");
    intervals_.open_for_write(place.page);
    // The old value may be from a diff whose notice this node has not acted on.
    copies_.expect_diff(place.page);
  }
  std::memcpy(object, &value, operation.bytes);
  return old;
}

}  // namespace edgedsm::lrc

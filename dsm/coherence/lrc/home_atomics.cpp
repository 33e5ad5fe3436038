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

namespace {

Plan plan_to_write(Page page) {
  Plan plan;
  plan.add(page, Intent::write);
  return plan;
}

}  // namespace

HomeAtomics::HomeAtomics(Tables& tables, HomeCopies& copies, Intervals& intervals, Fetches& fetches,
                         Protocol& protocol)
    : tables_(tables),
      copies_(copies),
      intervals_(intervals),
      fetches_(fetches),
      protocol_(protocol) {
  messenger_.on<Request>(
      [this](NodeId from, const Request& request, ConstBytes body) { serve(from, request, body); });
}

std::uint64_t HomeAtomics::perform(ProgramView::Place place, const AtomicOperation& operation,
                                   Ordering order) {
  if (releases(order)) owe_release();
  if (!pages_.home(place.page)) {
    const Booked waiting(messenger_.probe(), Activity::data);
    tables_.homes.find({place.page, 1});
  }
  const NodeId home = *pages_.home(place.page);
  std::optional<std::uint64_t> old;
  if (home == tables_.self) {
    while (!(old = run_here(place, operation, false)))
      fetches_.bring(place.page, plan_to_write(place.page));
    if (acquires(order)) catch_up();
    // A loop of atomics at the home may be waiting for a peer's, which would otherwise wake a
    // thread.
    messenger_.fabric().glance();
    return *old;
  }
  while (!old) old = ask(home, place, operation);
  // Even a relaxed one, or a plain read could find an older value in this node's copy.
  protocol_.acquire();
  return *old;
}

void HomeAtomics::fence(Ordering order) {
  if (releases(order)) owe_release();
  if (acquires(order)) catch_up();
}

void HomeAtomics::owe_release() { raise_to(owed_release_, messenger_.next_release()); }

void HomeAtomics::publish(Page page) {
  const std::uint64_t owed = owed_release_;
  const bool owes = !messenger_.has_released(owed);
  if (!owes) {
    const PageLock locked(pages_, page);
    intervals_.release_page(page);
  }
  if (owes) messenger_.release();
  invariant(messenger_.has_released(owed), "an owed release is made before an atomic leaves");
}

void HomeAtomics::catch_up() {
  const std::uint64_t served = served_;
  const bool behind = acquired_ < served;
  if (!behind) return;
  protocol_.acquire();
  raise_to(acquired_, served);
}

std::optional<std::uint64_t> HomeAtomics::ask(NodeId home, ProgramView::Place place,
                                              const AtomicOperation& operation) {
  const Booked waiting(messenger_.probe(), Activity::atomics);
  publish(place.page);
  std::array<std::byte, Timestamp::most_bytes + sizeof(Messenger::StampBuffer)> buffer;
  Bytes room = buffer;
  {
    const TablesLock lock(tables_.mutex);
    tables_.versions.required(home).write(room);
  }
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
  if (!tables_.versions.at_home().covers(earlier_diffs)) return messenger_.reply(request.refused);
  const std::optional<std::uint64_t> old = run_here(request.place, request.operation, true);
  if (!old) {
    fetches_.bring_early(plan_to_write(request.place.page));
    return messenger_.reply(request.refused);
  }
  publish(request.place.page);
  messenger_.reply_stamped(request.done, traffic::lock, *old);
}

std::optional<std::uint64_t> HomeAtomics::run_here(ProgramView::Place place,
                                                   const AtomicOperation& operation,
                                                   bool for_peer) {
  const PageLock locked(pages_, place.page);
  pages_.learn_own({place.page, 1});
  if (pages_.is_lent(place.page)) return std::nullopt;
  if (for_peer) ++served_;
  std::byte* const object = tables_.memory.data({place.page, 1}).data() + place.offset;
  std::uint64_t old = 0;
  std::memcpy(&old, object, operation.bytes);
  const std::uint64_t value = operation.result(old);
  if (value == old) return old;
  tables_.note(place.page, "an atomic stores");
  PageList twinned;
  {
    const TablesLock lock(tables_.mutex);
    intervals_.open_for_write(place.page, twinned);
    // The old value may be from a diff whose notice this node has not acted on.
    copies_.expect_diff(place.page);
  }
  if (pages_.twin(place.page) != nullptr) intervals_.fill_twins(twinned);
  std::memcpy(object, &value, operation.bytes);
  return old;
}

}  // namespace edgedsm::lrc

#include "coherence/lrc/home_atomics.hpp"

namespace edgedsm::lrc {

/// It names the thread that waits for the page, so no recall outlasts the atomic that caused it.
struct HomeAtomics::Recall {
  static constexpr Kind kind = Kind::atomics_recall;
  Caller asker;
  Page page;
  std::uint32_t unused = 0;
};

/// Its stamp's fence keeps it behind the page's diff.
struct HomeAtomics::Returned {
  static constexpr Kind kind = Kind::atomics_returned;
  Recall recall;
  /// False if an atomic was still under way, or the recall has overtaken the delegation.
  bool has_ended;
  bool has_paid;
  std::array<std::uint8_t, 6> unused{};
};

namespace {

/// Why the home has not run a request.
enum Undone : std::uint8_t { try_again, delegated };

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
  messenger_.on<Request>([this](NodeId from, const Request& request, ConstBytes body) {
    take_request(from, request, body);
  });
  messenger_.on<Recall>(
      [this](NodeId home, const Recall& recall, ConstBytes) { give_back(home, recall); });
  messenger_.on_stamped<Returned>(
      [this](NodeId, const Returned& returned) { take_back(returned); });
}

std::uint64_t HomeAtomics::perform(ProgramView& view, std::uintptr_t address,
                                   const AtomicOperation& operation, Ordering order) {
  const ProgramView::Place place = *view.locate(address);
  if (releases(order)) direct_.owe_release();
  Attempt attempt;
  while (!attempt.old && !attempt.is_inside) {
    if (direct_.enter(place.page, true)) break;
    tables_.await_unsealed(place.page);
    if (!pages_.home(place.page)) find_home(place.page);
    const NodeId home = *pages_.home(place.page);
    attempt =
        home == tables_.self ? try_at_home(place, operation) : ask(home, place, operation, order);
  }
  const std::uint64_t old =
      attempt.old ? *attempt.old : direct_.run(place.page, operation, order, [&] {
        return view.perform(address, operation);
      });
  if (acquires(order)) direct_.catch_up();
  return old;
}

void HomeAtomics::find_home(Page page) {
  const Booked waiting(messenger_.probe(), Activity::data);
  tables_.homes.find({page, 1});
}

void HomeAtomics::fence(Ordering order) {
  if (releases(order)) direct_.owe_release();
  if (acquires(order)) direct_.catch_up();
}

bool HomeAtomics::pay_owed_release() {
  const std::uint64_t owed = direct_.owed_release();
  const bool owes = !messenger_.has_released(owed);
  if (owes) messenger_.release();
  invariant(messenger_.has_released(owed), "an owed release is made before an atomic leaves");
  return owes;
}

void HomeAtomics::publish(Page page) {
  if (pay_owed_release()) return;
  const PageLock locked(pages_, page);
  intervals_.release_page(page);
}

bool HomeAtomics::has_left(Page page) const {
  return pages_.is_spilling(page) || pages_.home(page).value_or(tables_.self) != tables_.self;
}

HomeAtomics::Attempt HomeAtomics::try_at_home(ProgramView::Place place,
                                              const AtomicOperation& operation) {
  const Page page = place.page;
  Attempt attempt;
  {
    const PageLock locked(pages_, page);
    if (has_left(page)) return attempt;
    if (!delegations_.delegate(page)) {
      delegations_.is_next(page, tables_.self);
      // Only a fault brings a lent page back.
      attempt.is_inside = tables_.tuning.loans && (pages_.is_lent(page) || !parked_.has_any(page));
      attempt.is_inside ? direct_.open_and_enter(page, false)
                        : void(attempt.old = run_here(place, operation));
    }
  }
  if (attempt.old && operation.changes(*attempt.old)) parked_.run_due(place);
  if (!attempt.is_inside && !attempt.old) recall(page);
  return attempt;
}

void HomeAtomics::recall(Page page) {
  const Booked waiting(messenger_.probe(), Activity::atomics);
  Call call;
  if (const PageLock locked(pages_, page); !call_back(page, messenger_.caller(call))) return;
  // Another node's recall is under way.
  if (call.done()) messenger_.pause(std::chrono::microseconds(2));
  messenger_.wait(call);
}

HomeAtomics::Attempt HomeAtomics::ask(NodeId home, ProgramView::Place place,
                                      const AtomicOperation& operation, Ordering order) {
  const Booked waiting(messenger_.probe(), Activity::atomics);
  Thread::RemoteSpin& spin = messenger_.waiter().this_thread().remote_spin;
  const Duration asked_at = messenger_.waiter().now();
  Patience patience = patience_of(spin, word_at(place), asked_at, tables_.tuning);
  publish(place.page);
  std::array<std::byte, Timestamp::most_bytes + sizeof(Messenger::StampBuffer)> buffer;
  Bytes room = buffer;
  {
    const TablesLock lock(tables_.mutex);
    tables_.versions.required(home).write(room);
    // A node gives no right back while it waits for an atomic.
    if (pages_[place.page].is_raced) patience = {};
  }
  room = room.subspan(messenger_.write_stamp(home, room).size());
  Call done;
  Call undone;
  const bool is_eager = has_been_delegate_ && has_paid(last_delegated_);
  messenger_.send(home,
                  Request{messenger_.caller(done), messenger_.caller(undone), place, operation,
                          is_eager, patience},
                  {buffer.data(), room.data()}, Flags::backward_fence | Flags::more);
  messenger_.waiter().wait_until([&] { return done.done() || undone.done(); });
  if (undone.done() && undone.value == try_again) return {};
  // A plain read must not find an older value in this node's copy, even after a relaxed atomic. But
  // nothing follows from a relaxed compare-and-swap that has failed, and others wait for its retry.
  // If it fails on the same value again, the loop is taking its guesses from that copy.
  const bool is_news = spin.word != word_at(place) || spin.turns == 0 || spin.value != done.value;
  const bool will_retry = done.done() && operation.fails(done.value) && !acquires(order) && is_news;
  will_retry ? direct_.note_peers_atomic() : protocol_.acquire();
  if (done.done()) {
    note_answer(spin, word_at(place), operation, done.value, asked_at, messenger_.waiter().now(),
                tables_.tuning);
    remote_atomics_.add();
    return {done.value};
  }
  tables_.note(place.page, "its atomics run here");
  stores_before_[place.page] = direct_.stores(place.page);
  last_delegated_ = place.page;
  has_been_delegate_ = true;
  direct_.open_and_enter(place.page, true);
  return {.is_inside = true};
}

void HomeAtomics::take_request(NodeId from, const Request& request, ConstBytes body) {
  const Timestamp earlier_diffs = Timestamp::read(body, messenger_.nodes());
  messenger_.read_stamp(from, body);
  if (!tables_.versions.at_home().covers(earlier_diffs))
    return messenger_.reply(request.undone, try_again);
  serve(request);
}

void HomeAtomics::serve(const Request& request) {
  const Page page = request.place.page;
  const AtomicOperation& operation = request.operation;
  const NodeId asker = request.done.node;
  messenger_.room().charge(1);
  std::optional<std::uint64_t> old;
  bool delegates = false;
  {
    const PageLock locked(pages_, page);
    if (has_left(page)) return messenger_.reply(request.undone, try_again);
    pages_.learn_own({page, 1});
    if (call_back(page, request.undone)) return;
    delegates = tables_.tuning.loans && !parked_.has_any(page) &&
                delegations_.delegate_to(page, asker, request.is_eager);
    if (!delegates) {
      const bool may_park = request.patience.time != Duration::zero() && direct_.close(page);
      direct_.note_peers_atomic();
      old = run_here(request.place, operation);
      const bool is_idle = old && !operation.changes(*old);
      if (may_park && is_idle && old == request.patience.value && parked_.park(request)) return;
    }
  }
  if (!old && !delegates) {
    fetches_.bring_early(plan_to_write(page));
    return messenger_.reply(request.undone, try_again);
  }
  const std::uintptr_t word = word_at(request.place);
  const bool swaps = old && operation.verb == AtomicOperation::Verb::compare_swap;
  const bool has_failed = old && operation.fails(*old);
  if (has_failed && retries_.hold(request, word, asker)) return;
  publish(request.place.page);
  if (delegates) pages_delegated_.add();
  messenger_.reply_stamped(delegates ? request.undone : request.done, traffic::lock,
                           old.value_or(delegated));
  if (swaps && !has_failed) retries_.note_success(word, asker);
  if (old && operation.changes(*old)) parked_.run_due(request.place);
}

bool HomeAtomics::call_back(Page page, Caller asker) {
  const std::optional<NodeId> delegate = delegations_.delegate(page);
  if (!delegate) return false;
  if (delegations_.begin_recall(page, asker.node)) {
    messenger_.send(*delegate, Recall{asker, page});
  } else {
    messenger_.reply(asker, try_again);
  }
  return true;
}

bool HomeAtomics::has_paid(Page page) const {
  return direct_.stores(page) - stores_before_[page] >= tables_.tuning.atomics_that_pay;
}

void HomeAtomics::give_back(NodeId home, const Recall& recall) {
  const bool has_ended = direct_.end_delegation(recall.page);
  if (has_ended) publish(recall.page);
  messenger_.send_stamped(home, Returned{recall, has_ended, has_paid(recall.page)}, traffic::lock);
}

void HomeAtomics::take_back(const Returned& returned) {
  const Recall& recall = returned.recall;
  {
    const PageLock locked(pages_, recall.page);
    delegations_.end_recall(recall.page);
    if (returned.has_ended) {
      tables_.note(recall.page, "its atomics are back");
      direct_.note_peers_atomic();
      delegations_.take_back(recall.page, recall.asker.node, returned.has_paid);
    }
  }
  messenger_.reply(recall.asker, try_again);
}

std::optional<std::uint64_t> HomeAtomics::run_here(ProgramView::Place place,
                                                   const AtomicOperation& operation) {
  invariant(!delegations_.delegate(place.page), "one node at a time runs a page's atomics");
  if (pages_.is_lent(place.page)) return std::nullopt;
  std::byte* const object = tables_.memory.data({place.page, 1}).data() + place.offset;
  const std::uint64_t old =
      AtomicOperation{AtomicOperation::Verb::load, operation.bytes}.run_on(object);
  if (!operation.changes(old)) return old;
  tables_.note(place.page, "an atomic stores");
  PageList twinned;
  {
    const TablesLock lock(tables_.mutex);
    intervals_.open_for_write(place.page, twinned);
    // The old value may be from a diff whose notice this node has not acted on.
    copies_.expect_diff(place.page);
  }
  if (pages_.twin(place.page) != nullptr) intervals_.fill_twins(twinned);
  // This node's threads may have changed the word meanwhile.
  return operation.run_on(object);
}

}  // namespace edgedsm::lrc

// A node that lacks a right asks the page's manager for its turn, recalls the right from the nodes
// that the manager names, and then tells the manager who holds what.
#include "sync/rights.hpp"

#include <bit>

namespace edgedsm {

/// On the asker's stack.
struct Rights::Attempt {
  Call call;
  Holders holders;
  /// The nodes that have yet to give way, and how long the last of them needs.
  Nodes unanswered;
  Duration patience{};
  /// What those that have given way have kept.
  Words others_read;
  Words others_write;
};

struct Rights::Request {
  static constexpr Kind kind = Kind::right_request;
  Caller caller;
  Page page;
};

struct Rights::Turn {
  static constexpr Kind kind = Kind::right_turn;
  Attempt* attempt;
  Holders holders;
};

struct Rights::Recall {
  static constexpr Kind kind = Kind::right_recall;
  Attempt* attempt;
  Words words;
  Page page;
  /// What the asker wants to do.
  Use use;
  bool guards;
  /// It is the first for the page, and goes to every node.
  bool announces = false;
};

struct Rights::Answer {
  static constexpr Kind kind = Kind::right_answer;
  Attempt* attempt;
  /// If it is not zero, the node has not given way, and must be asked again after so long.
  Duration busy_for;
  Words readable;
  Words writable;
};

struct Rights::Done {
  static constexpr Kind kind = Kind::right_done;
  Holders holders;
  Page page;
};

namespace {

using Words = Rights::Words;
using PlainMask = std::array<std::uint64_t, Rights::words_in_page / 64>;

Words words_of(const Rights::Held::Mask& mask) {
  PlainMask plain;
  std::ranges::copy(mask, plain.begin());
  return std::bit_cast<Words>(plain);
}

void store_words(const Words& words, Rights::Held::Mask& mask) {
  std::ranges::copy(std::bit_cast<PlainMask>(words), mask.begin());
}

std::size_t most_flag_pages(const Tuning& tuning) {
  return std::max<std::size_t>(tuning.objects / 16, 128);
}

constexpr std::string_view flag_pages = "pages with volatile objects or a library's variables";

}  // namespace

Rights::Rights(Messenger& messenger, ProgramView& view, const NodeMemory& memory,
               AtomicProtocol* protocol)
    : messenger_(messenger),
      view_(view),
      direct_(protocol != nullptr ? &protocol->direct() : nullptr),
      mutex_(messenger.waiter()),
      word_shift_(std::countr_zero(std::max<std::size_t>(memory.page_bytes() / words_in_page, 8))),
      obtained_(messenger.probe().counter("rights_obtained")),
      pages_guarded_(messenger.probe().counter("pages_guarded")),
      held_(messenger.waiter(), most_flag_pages(messenger.tuning()), flag_pages),
      managed_(messenger.waiter(), most_flag_pages(messenger.tuning()), flag_pages),
      askers_(messenger, most_flag_pages(messenger.tuning())),
      guards_(memory.pages()) {
  messenger.on<Request>([this](NodeId, const Request& request, ConstBytes) {
    std::unique_lock lock(mutex_);
    Managed& managed = managed_[index(request.page)];
    if (std::exchange(managed.lent, true))
      return void(askers_.push(index(request.page), request.caller));
    const Holders holders = managed.holders;
    lock.unlock();
    give_turn(request.caller, holders);
  });
  messenger.on_stamped<Turn>([this](NodeId, const Turn& turn) {
    turn.attempt->holders = turn.holders;
    messenger_.complete(turn.attempt->call);
  });
  messenger.on<Recall>(
      [this](NodeId from, const Recall& recall, ConstBytes) { answer(from, recall); });
  messenger.on_stamped<Answer>(
      [this](NodeId from, const Answer& answer) { note_answer(from, answer); });
  messenger.on_stamped<Done>([this](NodeId, const Done& done) { end_turn(done); });
}

void Rights::obtain(Page page, const Words& words, Use use, bool guards, Access fault_for) {
  std::optional<Booked> waiting(std::in_place, messenger_.probe(), Activity::atomics);
  obtained_.add();
  const NodeId manager = messenger_.manager_of(index(page) * messenger_.tuning().managed_bytes);
  Attempt attempt;
  messenger_.send(manager, Request{messenger_.caller(attempt.call), page});
  messenger_.wait(attempt.call);

  Holders& holders = attempt.holders;
  guards = guards && !holders.guarded;
  recall_from_holders(attempt, {&attempt, words, page, use, guards});
  if (guards) pages_guarded_.add();
  holders.guarded |= guards;
  messenger_.protocol().acquire();

  // It takes every word that nobody has kept, so that an array needs one right for each page.
  Held& own = held(page);
  std::unique_lock lock(mutex_);
  Words readable = words_of(own.readable);
  Words writable = words_of(own.writable);
  if ((use & reading) != 0) {
    invariant((words & attempt.others_write).none(), "no node may write what another may read");
    readable |= ~attempt.others_write;
    own.asked_to_read |= words;
  }
  if ((use & writing) != 0) {
    invariant((words & attempt.others_read).none(), "no node may read what another may write");
    writable |= ~attempt.others_read;
    own.asked_to_write |= words;
  }
  set_rights(page, readable, writable);
  own.settled = holders.guarded;
  lock.unlock();
  waiting.reset();

  if (fault_for != Access::none) messenger_.protocol().fault(page, fault_for);
  lock.lock();
  own.tenure_end = messenger_.waiter().now() + messenger_.tuning().right_tenure;
  lock.unlock();
  holders.readers[index(messenger_.self())] = readable.any();
  holders.writers[index(messenger_.self())] = writable.any();
  messenger_.send_stamped(manager, Done{holders, page}, traffic::lock);
}

void Rights::recall_from_holders(Attempt& attempt, Recall recall) {
  if ((recall.use & reading) != 0) attempt.unanswered |= attempt.holders.writers;
  if ((recall.use & writing) != 0) attempt.unanswered |= attempt.holders.readers;
  attempt.unanswered.reset(index(messenger_.self()));
  recall.announces = !std::exchange(attempt.holders.announced, true);
  if (recall.announces || recall.guards)
    attempt.unanswered = ~Nodes() >> (max_nodes - messenger_.nodes());
  while (attempt.unanswered.any()) {
    messenger_.pause(std::exchange(attempt.patience, {}));
    const Nodes asked = attempt.unanswered;
    attempt.call.pending = asked.count();
    for (std::size_t node = 0; node < messenger_.nodes(); ++node) {
      if (asked[node]) messenger_.send(node_id(node), recall);
    }
    messenger_.wait(attempt.call);
  }
}

Duration Rights::time_to_give_way(const Recall& recall, const Held& own) {
  const Duration tenure = std::max(own.tenure_end - messenger_.waiter().now(), Duration::zero());
  if (recall.page == page_of_tokens) return tenure;
  Guard& guard = guards_[recall.page];
  // A store can come just after its right was lost, and another node may then see it before it has
  // acquired it. Every node learns of that here, before any has a right to the page.
  if (!guard.has_flags.exchange(true)) messenger_.protocol().expect_races(recall.page);
  const bool has_direct_atomics = direct_ != nullptr && !direct_->bar(recall.page);
  if (recall.guards) any_guard_ = guard.on = true;
  if (tenure != Duration::zero()) return tenure;
  // Pairs with `begin_atomic`: either that sees the flags, or this sees the atomic. A guarded page
  // stays open until such an atomic has ended, since its fault would wait for the asker's turn.
  guard.recalled = true;
  const bool is_busy = guard.atomics != 0 || has_direct_atomics;
  return is_busy ? messenger_.tuning().right_tenure : Duration::zero();
}

void Rights::answer(NodeId asker, const Recall& recall) {
  Held& own = held(recall.page);
  std::unique_lock lock(mutex_);
  const Duration busy_for = time_to_give_way(recall, own);
  const Words was_writable = words_of(own.writable);
  const Words was_readable = words_of(own.readable);
  Words readable = was_readable;
  Words writable = was_writable;
  if (busy_for == Duration::zero()) {
    if ((recall.use & writing) != 0) readable &= own.asked_to_read &= ~recall.words;
    if ((recall.use & reading) != 0) writable &= own.asked_to_write &= ~recall.words;
    set_rights(recall.page, readable, writable);
    if (recall.page != page_of_tokens) guards_[recall.page].recalled = false;
  }
  lock.unlock();
  if (readable != was_readable || writable != was_writable) after_loss();
  // Before the announcement its atomics needed no right, and may have left a release owing.
  if (writable != was_writable || recall.announces || recall.guards) messenger_.release();
  messenger_.send_stamped(asker, Answer{recall.attempt, busy_for, readable, writable},
                          traffic::lock);
}

void Rights::note_answer(NodeId from, const Answer& answer) {
  Attempt& attempt = *answer.attempt;
  {
    const std::scoped_lock lock(mutex_);
    attempt.patience = std::max(attempt.patience, answer.busy_for);
    if (answer.busy_for == Duration::zero()) {
      attempt.unanswered.reset(index(from));
      attempt.others_read |= answer.readable;
      attempt.others_write |= answer.writable;
      attempt.holders.readers[index(from)] = answer.readable.any();
      attempt.holders.writers[index(from)] = answer.writable.any();
    }
  }
  messenger_.complete(attempt.call);
}

// The stamp passes on the releases of nodes that gave way in earlier turns.
void Rights::give_turn(Caller caller, const Holders& holders) {
  static_assert(offsetof(Attempt, call) == 0);
  messenger_.send_stamped(caller.node, Turn{reinterpret_cast<Attempt*>(caller.call), holders},
                          traffic::lock);
}

void Rights::end_turn(const Done& done) {
  std::unique_lock lock(mutex_);
  Managed& managed = managed_[index(done.page)];
  managed.holders = done.holders;
  // The page may have been freed while this message was on its way.
  if (done.holders.guarded) managed.holders.guarded = guards_[done.page].on;
  const Holders holders = managed.holders;
  const std::optional<Caller> next = askers_.pop(index(done.page));
  managed.lent = next.has_value();
  lock.unlock();
  if (next) give_turn(*next, holders);
}

void Rights::set_rights(Page page, const Words& readable, const Words& writable) {
  held(page).whole = (readable.all() ? reading : 0) | (writable.all() ? writing : 0);
  store_words(readable, held(page).readable);
  store_words(writable, held(page).writable);
  if (page != page_of_tokens && guards_[page].on) set_ceiling(page);
}

void Rights::set_ceiling(Page page) {
  const Held* const own = held_.find(index(page));
  const Access ceiling = own == nullptr || !words_of(own->readable).all() ? Access::none
                         : !words_of(own->writable).all()                 ? Access::read
                                                                          : Access::write;
  view_.set_ceiling({page, 1}, ProgramView::Limiter::rights, ceiling);
}

void Rights::guard(Page page) {
  if (!held(page).settled) obtain(page, ~Words(), both, true);
}

void Rights::guard_here(PageRun run) {
  const std::scoped_lock lock(mutex_);
  for (const Page page : run) {
    any_guard_ = guards_[page].on = true;
    set_ceiling(page);
  }
}

void Rights::fault(Page page, Access wanted) {
  obtain(page, ~Words(), wanted == Access::write ? both : reading, false, wanted);
}

void Rights::forget(PageRun run) {
  if (!any_guard_) return;
  const std::scoped_lock lock(mutex_);
  for (const Page page : run) {
    if (!guards_[page].on) continue;
    guards_[page].on = false;
    held(page).settled = false;
    held(page).asked_to_read = held(page).asked_to_write = {};
    managed_[index(page)].holders.guarded = false;
    view_.set_ceiling({page, 1}, ProgramView::Limiter::rights, Access::write);
  }
}

bool Rights::begin_atomic(ProgramView::Place place, Use use) {
  Guard& guard = guards_[place.page];
  const std::size_t word = place.offset >> word_shift_;
  for (;;) {
    ++guard.atomics;
    const bool may_begin = !guard.recalled && (!guard.has_flags || has(place.page, word, use));
    const bool is_guarded = guard.on;
    if (may_begin && !is_guarded) return true;
    end_atomic(place.page);
    if (is_guarded) return false;
    obtain(place.page, Words().set(word), use);
  }
}

}  // namespace edgedsm

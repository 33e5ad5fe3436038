#include "coherence/lrc/fetches.hpp"

#include "coherence/lrc/digest.hpp"

namespace edgedsm::lrc {

Fetches::Fetches(Tables& tables, Intervals& intervals, Loans& loans)
    : tables_(tables),
      intervals_(intervals),
      loans_(loans),
      table_(tuning_.fetches_in_flight, Fetch{.required = Timestamp(messenger_.nodes())}) {
  messenger_.on<FetchAnswer>([this](NodeId, const FetchAnswer& answer, ConstBytes bytes) {
    Batch batch;
    batch.add(answer.wanted);
    // The message's bytes last only as long as this call.
    if (!bytes.empty()) return receive(batch, bytes);
    messenger_.chores().post(batch.page_count(), [this, batch] { receive(batch, ConstBytes()); });
  });
  messenger_.on<FetchedInPlace>([this](NodeId, FetchedInPlace, ConstBytes runs) {
    for_each_batch(runs, tuning_, [this](const Batch& batch) {
      messenger_.chores().post(batch.page_count(), [this, batch] { receive(batch, std::nullopt); });
    });
  });
  messenger_.on<FetchRefusal>([this](NodeId home, FetchRefusal, ConstBytes request) {
    fetch_retries_.add();
    messenger_.send(home, FetchRequest{}, request);
  });
}

bool Fetches::has_room() const {
  return fetches_in_flight_ < table_.size() && pages_in_flight_ < tuning_.pages_in_flight;
}

void Fetches::bring(Page page, const Plan& plan) {
  if (!has_room()) await([&] { return has_room() || !is_absent(pages_.state(page)); });
  if (tuning_.remote_fetch) {
    read_remotely(page, plan);
  } else if (is_absent(pages_.state(page))) {
    request(plan, page, tuning_.background_fetch);
  } else if (tuning_.background_fetch) {
    bring_early(plan);
  }
  const auto is_arriving_page = [&](Plan::Step step) {
    return is_arriving(pages_.state(step.page));
  };
  await([&] {
    return tuning_.background_fetch ? !is_arriving_page({page})
                                    : std::ranges::none_of(plan.steps(), is_arriving_page);
  });
}

bool Fetches::bring_early(const Plan& plan) {
  const auto is_missing = [&](Plan::Step step) { return pages_.is_missing(step.page); };
  if (!std::ranges::any_of(plan.steps(), is_missing)) return false;
  const std::size_t pages = request(plan, std::nullopt, true);
  pages_fetched_early_.add(pages);
  return pages != 0;
}

bool Fetches::bring_all(const Plan& plan) {
  Plan left;
  for (const auto [page, intent] : plan.steps()) {
    if (pages_.is_missing(page) && pages_.home(page)) left.add(page, intent);
  }
  const bool has_any = !left.steps().empty();
  // Each home is asked once, since a peer may be taking the same pages away again.
  while (!left.steps().empty()) {
    if (!has_room()) await([&] { return has_room(); });
    const std::optional<NodeId> home = pages_.home(left.steps().front().page);
    Plan here;
    Plan others;
    for (const auto [page, intent] : left.steps())
      (pages_.home(page) == home ? here : others).add(page, intent);
    bring_early(here);
    left = others;
  }
  return has_any;
}

void Fetches::await_all() {
  await([&] { return fetches_in_flight_ == 0; });
}

void Fetches::await(multiedge::Predicate done) {
  if (done()) return messenger_.fabric().flush();
  const Booked waiting(messenger_.probe(), Activity::data);
  messenger_.chores().help_until(done);
}

std::size_t Fetches::request(const Plan& plan, std::optional<Page> first, bool everywhere) {
  std::size_t pages = 0;
  WantedList own;
  std::array<Page, Plan::capacity> fresh;
  std::size_t fresh_count = 0;
  {
    const PageLock locked(pages_, plan);
    const auto ask = [&](Page page, std::optional<Page> urgent) {
      const std::optional<NodeId> home = pages_.home(page);
      if (!home || !pages_.is_missing(page)) return true;
      WantedList remote;
      WantedList& made = home == tables_.self ? own : remote;
      if (!start(*home, plan, urgent, made)) return false;
      pages += made.page_count();
      if (home == tables_.self) return true;
      send(made);
      if (!populates_) return true;
      for (const Wanted& wanted : made.runs()) {
        for (const Page asked : wanted.run) {
          if (pages_[asked].fetches == 0) fresh[fresh_count++] = asked;
        }
      }
      return true;
    };
    if (first) ask(*first, first);
    for (const Page page : locked.pages()) {
      if (!everywhere || !ask(page, std::nullopt)) break;
    }
  }
  // Its handler runs at once, and takes the pages' locks.
  if (!own.empty()) send(own);
  if (fresh_count != 0) populate(std::span(fresh).first(fresh_count));
  return pages;
}

// The kernel finds memory for the pages while the request is on its way.
void Fetches::populate(std::span<Page> pages) {
  messenger_.fabric().flush();
  std::ranges::sort(pages);
  messenger_.chores().share(pages.size(), [&](std::size_t first, std::size_t count) {
    const PageLock locked(pages_, pages.subspan(first, count));
    RunJoiner runs([this](PageRun run) { tables_.memory.populate(run); });
    for (const Page page : locked.pages()) {
      if (is_arriving(pages_.state(page))) runs.add(page);
    }
  });
}

bool Fetches::start(NodeId home, const Plan& plan, std::optional<Page> first, WantedList& request) {
  const auto is_wanted = [&](Page page) {
    return pages_.is_missing(page) && pages_.home(page) == home;
  };
  for (const auto [page, intent] : plan.steps()) {
    if (intent < Intent::borrow && is_wanted(page) && is_sampled(page))
      pages_[page].digest = digest_of(tables_.memory.data({page, 1}));
  }
  const TablesLock lock(tables_.mutex);
  if (!has_room()) return false;
  Fetch& fetch = *std::ranges::find(table_, 0U, &Fetch::pages_left);
  const bool is_own = home == tables_.self;
  const auto add = [&](Page page, Intent intent) {
    Record& record = pages_[page];
    if (!is_own && !record.holds_copy) note_load(page);
    pages_.move(page, is_own ? State::recalling : State::fetching);
    record.intent = intent;
    record.recalls += is_own ? 1 : 0;
    tables_.policy->on_fetch(page);
    // A home that will write the page leaves the borrower no copy, which would only need a notice.
    const bool borrows = tuning_.loans && intent >= (is_own ? Intent::write : Intent::borrow);
    request.add({{page, 1},
                 tables_.self,
                 static_cast<std::uint8_t>(&fetch - table_.data()),
                 borrows,
                 record.fetches != 0 || populates_,
                 intent >= Intent::write || plan.is_requested});
    ++fetch.pages_left;
  };
  if (first) {
    const Intent intent = std::ranges::find(plan.steps(), *first, &Plan::Step::page)->intent;
    add(*first, std::clamp(intent, Intent::read, Intent::borrow));
  }
  for (const auto [page, intent] : plan.steps()) {
    if (is_wanted(page)) add(page, intent);
  }
  fetch.home = home;
  fetch.overtaken = false;
  // A home's acquire itself waits for the diffs.
  fetch.required = is_own || tables_.versions.confirmed(home) ? Timestamp(messenger_.nodes())
                                                              : tables_.versions.required(home);
  ++fetches_in_flight_;
  pages_in_flight_ += fetch.pages_left;
  fetches_.add();
  return true;
}

void Fetches::note_load(Page page) {
  tables_.policy->on_loaded(page);
  if (pages_[page].was_evicted) pages_reloaded_.add();
  pages_[page].was_evicted = false;
}

void Fetches::send(const WantedList& request) {
  const Fetch& fetch = table_[request.runs().front().fetch];
  std::array<std::byte, Timestamp::most_bytes + Plan::capacity * sizeof(Wanted)> buffer;
  Bytes room = buffer;
  fetch.required.write(room);
  for (Wanted wanted : request.runs()) {
    wanted.is_scattered = request.runs().size() >= tuning_.scattered_runs;
    put(room, bytes_of(wanted));
  }
  messenger_.send(fetch.home, FetchRequest{}, {buffer.data(), room.data()}, Flags::more);
}

void Fetches::receive(const Batch& batch, std::optional<ConstBytes> bytes) {
  const Wanted& first = batch.runs().front();
  const std::size_t page_bytes = pages_.page_bytes();
  const bool is_zero = bytes && bytes->empty();
  invariant(!bytes || is_zero || bytes->size() == batch.page_count() * page_bytes,
            "an answer holds whole pages");
  const auto bytes_of_part = [&](PageRun part) -> ConstBytes {
    if (!bytes) return tables_.memory.data(part);
    if (is_zero) return {};
    return bytes->subspan((part.first - first.run.first) * page_bytes, part.count * page_bytes);
  };
  {
    const PageLock locked(pages_, batch.pages());
    Fetch& fetch = table_.at(first.fetch);
    const bool is_own = pages_.home(first.run.first) == tables_.self;
    const auto is_compared = [&](const Wanted& wanted, Page page) {
      return !is_zero && !is_own && !wanted.borrows && is_sampled(page);
    };
    std::bitset<PageList::capacity> rewritten;
    for (std::size_t at = 0; const Wanted& wanted : batch.runs()) {
      for (const Page page : wanted.run) {
        rewritten[at++] = is_compared(wanted, page) &&
                          mostly_differ(pages_[page].digest, digest_of(bytes_of_part({page, 1})));
      }
    }

    PageList good;
    PageList declined;
    PageList twinned;
    TablesLock lock(tables_.mutex);
    invariant(fetch.pages_left >= batch.page_count(), "an answer has a fetch");
    for (std::size_t at = 0; const Wanted& wanted : batch.runs()) {
      if (wanted.borrows) intervals_.note_loan(wanted.run, fetch.home);
      for (const Page page : wanted.run) {
        const bool is_rewritten = rewritten[at++];
        if (arrive(fetch, page, wanted.borrows)) {
          if (is_compared(wanted, page)) tables_.policy->on_refetched(page, is_rewritten);
          open_arrived(page, is_rewritten, twinned);
          good.add(page);
        } else if (wanted.borrows) {
          declined.add(page);
        }
      }
    }
    count_arrivals(fetch, batch.page_count());
    lock.unlock();

    if (!declined.empty()) loans_.decline(declined);
    if (!bytes) {
      intervals_.fill_twins(twinned);
      pages_.grant(good);
    } else {
      for (const Page page : twinned) {
        is_zero ? std::memset(pages_.twin(page), 0, page_bytes)
                : std::memcpy(pages_.twin(page), bytes_of_part({page, 1}).data(), page_bytes);
      }
      good.for_each_run([&](PageRun part) { pages_.install(part, bytes_of_part(part)); });
    }
  }
  messenger_.waiter().wake();
}

void Fetches::open_arrived(Page page, bool is_rewritten, PageList& twinned) {
  Record& record = pages_[page];
  record.fetches = is_rewritten ? UINT8_MAX : record.fetches + (record.fetches < 2 ? 1 : 0);
  intervals_.open_as_advised(page, record.intent, twinned);
  const bool hides = record.intent == Intent::hide || record.intent == Intent::borrow_hidden;
  // A page that came back to its home for another node's sake may be in use by now.
  if (hides && pages_.access(page) == Access::none) pages_.hide(page);
}

bool Fetches::arrive(Fetch& fetch, Page page, bool is_loan) {
  const State state = pages_.state(page);
  if (fetch.home == tables_.self) {
    --pages_[page].recalls;
    return at_home(state);
  }
  messenger_.probe().copy_arrived(page);
  const bool overtaken = state == State::overtaken;
  fetch.overtaken |= overtaken;
  pages_.move(page, overtaken ? State::invalid : is_loan ? State::borrowed : State::clean);
  return !overtaken;
}

void Fetches::count_arrivals(Fetch& fetch, std::size_t pages) {
  pages_fetched_.add(pages);
  pages_in_flight_ -= pages;
  fetch.pages_left -= pages;
  if (fetch.pages_left != 0) return;
  --fetches_in_flight_;
  tables_.versions.confirm(fetch.home, fetch.required);
  if (fetch.overtaken) fetch_retries_.add();
}

// No handler runs at either end, so this thread waits for the whole fetch, and then ends it.
void Fetches::read_remotely(Page page, const Plan& plan) {
  WantedList request;
  {
    const PageLock locked(pages_, plan);
    if (!pages_.is_missing(page) || !start(*pages_.home(page), plan, page, request)) return;
  }
  Fetch& fetch = table_[request.runs().front().fetch];
  {
    const Booked waiting(messenger_.probe(), Activity::data);
    const bool check_versions = !Timestamp(messenger_.nodes()).covers(fetch.required);
    if (!read(fetch, request.runs(), check_versions)) {
      fetch_retries_.add();
      while (!read(fetch, {}, true)) {
      }
      read(fetch, request.runs(), false);
    }
  }
  for (const Wanted& wanted : request.runs()) {
    const PageLock locked(pages_, wanted.run);
    const TablesLock lock(tables_.mutex);
    for (const Page arrived : wanted.run) arrive(fetch, arrived, false);
    count_arrivals(fetch, wanted.run.count);
  }
  messenger_.waiter().wake();
}

bool Fetches::read(const Fetch& fetch, std::span<const Wanted> runs, bool check_versions) {
  Fabric& fabric = messenger_.fabric();
  NodeMemory& memory = tables_.memory;
  union Handles {  // so that a miss does not pay for initialising them all
    Handles() {}
    std::array<Handle, Plan::capacity + 1> all;
  } handles;
  std::size_t count = 0;
  Timestamp held(messenger_.nodes());
  if (check_versions) {
    // The fence makes the pages at least as new as the versions say.
    const Flags versions_first = Flags::forward_fence;
    handles.all[count++] =
        fabric.read(fetch.home, {versions_region, 0}, std::as_writable_bytes(held.positions()),
                    versions_first | Flags::more);
  }
  for (const Wanted& wanted : runs) {
    handles.all[count++] = fabric.read(fetch.home, memory.remote(wanted.run.first),
                                       memory.data(wanted.run), Flags::more);
  }
  fabric.flush();
  // The kernel finds memory for the pages while the request is on its way.
  for (const Wanted& wanted : runs) memory.populate(wanted.run);
  for (const Handle& handle : std::span(handles.all).first(count)) messenger_.wait(handle);
  return !check_versions || held.covers(fetch.required);
}

}  // namespace edgedsm::lrc

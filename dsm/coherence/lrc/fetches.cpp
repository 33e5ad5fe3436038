#include "coherence/lrc/fetches.hpp"

namespace edgedsm::lrc {

class Fetches::Runs {
 public:
  /// A whole plan, and the missed page.
  static constexpr std::size_t capacity = Plan::capacity + 1;

  void add(Page page) {
    if (count_ == 0 || runs_[count_ - 1].end() != page) runs_[count_++] = {page, 0};
    ++runs_[count_ - 1].count;
  }
  std::span<const PageRun> all() const { return std::span(runs_).first(count_); }

 private:
  std::array<PageRun, capacity> runs_;
  std::size_t count_ = 0;
};

Fetches::Fetches(const ProtocolParts& parts, PageStates& pages, Versions& versions,
                 Intervals& intervals, Policy& policy)
    : messenger_(parts.messenger),
      tuning_(messenger_.tuning()),
      memory_(parts.memory),
      pages_(pages),
      versions_(versions),
      intervals_(intervals),
      policy_(policy),
      fetches_(messenger_.probe().counter("fetches")),
      pages_fetched_(messenger_.probe().counter("pages_fetched")),
      fetch_retries_(messenger_.probe().counter("fetch_retries")),
      pages_fetched_early_(messenger_.probe().counter("pages_fetched_early")),
      table_(tuning_.fetches_in_flight, Fetch{.required = Timestamp(messenger_.nodes())}),
      intents_(pages.count()),
      fetched_before_(pages.count()) {
  messenger_.on<FetchAnswer>([this](NodeId home, const FetchAnswer& answer, ConstBytes bytes) {
    const PageLock lock(pages_);
    Fetch& fetch = table_.at(answer.fetch);
    invariant(fetch.home == home && fetch.pages_left >= answer.run.count, "an answer has a fetch");
    receive(fetch, answer.run, bytes);
  });
  messenger_.on<FetchRefusal>([this](NodeId home, FetchRefusal refusal, ConstBytes request) {
    fetch_retries_.add();
    messenger_.send(home, FetchRequest{refusal.fetch}, request);
  });
}

bool Fetches::has_room() const {
  return fetches_in_flight_ < table_.size() && pages_in_flight_ < tuning_.pages_in_flight;
}

bool Fetches::bring(Page page, const Plan& plan, PageLock& lock) {
  const Plan* guesses = &plan;
  Plan none;
  while (!at_home(pages_.state(page)) && !is_valid_copy(pages_.state(page))) {
    if (pages_.state(page) != State::invalid || !has_room()) {
      await_progress(lock);
      continue;
    }
    Runs runs;
    Fetch& fetch = start(*pages_.home(page), *std::exchange(guesses, &none), page, runs);
    if (tuning_.remote_fetch) {
      read_remotely(fetch, runs, lock);
      continue;
    }
    request(fetch, runs);
    if (tuning_.background_fetch) {
      request_all(plan);
    } else {
      while (fetch.pages_left != 0) await_progress(lock);
    }
  }
  return guesses != &none && bring_early(plan);
}

bool Fetches::bring_early(const Plan& plan) {
  const std::size_t pages = tuning_.background_fetch ? request_all(plan) : 0;
  pages_fetched_early_.add(pages);
  return pages != 0;
}

void Fetches::await_all(PageLock& lock) {
  while (fetches_in_flight_ != 0) await_progress(lock);
}

void Fetches::await_progress(PageLock& lock) {
  const std::uint64_t seen = arrivals_.load(std::memory_order_relaxed);
  lock.unlock();
  {
    const Booked waiting(messenger_.probe(), Activity::data);
    messenger_.waiter().wait_until(
        [&] { return arrivals_.load(std::memory_order_relaxed) != seen; });
  }
  lock.lock();
}

Fetches::Fetch& Fetches::start(NodeId home, const Plan& plan, std::optional<Page> first,
                               Runs& runs) {
  Fetch& fetch = *std::ranges::find(table_, 0U, &Fetch::pages_left);
  const auto add = [&](Page page, Intent intent) {
    pages_.move(page, State::fetching);
    intents_[page] = intent;
    policy_.on_fetch(page);
    runs.add(page);
    ++fetch.pages_left;
  };
  if (first) add(*first, Intent::read);
  for (const auto [page, intent] : plan.steps()) {
    if (page == first) intents_[page] = std::max(intent, Intent::read);
    if (pages_.is_missing(page) && pages_.home(page) == home) add(page, intent);
  }
  fetch.home = home;
  fetch.overtaken = false;
  fetch.required =
      versions_.confirmed(home) ? Timestamp(messenger_.nodes()) : versions_.required(home);
  ++fetches_in_flight_;
  pages_in_flight_ += fetch.pages_left;
  fetches_.add();
  return fetch;
}

void Fetches::request(const Fetch& fetch, const Runs& runs) {
  std::array<std::byte, Timestamp::most_bytes + Runs::capacity * sizeof(PageRun)> buffer;
  Bytes room = buffer;
  fetch.required.write(room);
  put(room, std::as_bytes(runs.all()));
  messenger_.send(fetch.home, FetchRequest{static_cast<std::uint32_t>(&fetch - table_.data())},
                  {buffer.data(), room.data()}, Flags::more);
}

std::size_t Fetches::request_all(const Plan& plan) {
  const std::size_t before = pages_in_flight_;
  for (const Plan::Step step : plan.steps()) {
    const std::optional<NodeId> home = pages_.home(step.page);
    if (!home || !pages_.is_missing(step.page)) continue;
    if (!has_room()) break;
    Runs runs;
    request(start(*home, plan, std::nullopt, runs), runs);
  }
  return pages_in_flight_ - before;
}

void Fetches::receive(Fetch& fetch, PageRun run, ConstBytes bytes) {
  const std::size_t page_bytes = pages_.page_bytes();
  invariant(bytes.empty() || bytes.size() == run.count * page_bytes, "an answer holds whole pages");
  const auto bytes_of_part = [&](PageRun part) {
    return bytes.empty()
               ? bytes
               : bytes.subspan((part.first - run.first) * page_bytes, part.count * page_bytes);
  };
  {
    RunJoiner good([&](PageRun part) { pages_.install(part, bytes_of_part(part)); });
    for (const Page page : run) {
      if (!arrive(fetch, page)) continue;
      if (tuning_.update) sample(page, bytes_of_part({page, 1}));
      if (intents_[page] == Intent::hide) pages_.hide(page);
      if (intents_[page] >= Intent::write) intervals_.open_arrival(page, bytes_of_part({page, 1}));
      good.add(page);
    }
  }
  count_arrivals(fetch, run.count);
}

void Fetches::sample(Page page, ConstBytes bytes) {
  if (!std::exchange(fetched_before_[page], true) || bytes.empty()) return;
  constexpr std::size_t samples = 5;
  const ConstBytes old = memory_.data({page, 1});
  std::size_t changed = 0;
  for (std::size_t sample = 0; sample < samples; ++sample) {
    const std::size_t at = bytes.size() / 8 * sample / samples * 8;
    changed += std::memcmp(&old[at], &bytes[at], 8) != 0 ? 1 : 0;
  }
  policy_.on_refetched(page, 2 * changed > samples);
}

bool Fetches::arrive(Fetch& fetch, Page page) {
  const bool overtaken = pages_.state(page) == State::overtaken;
  fetch.overtaken |= overtaken;
  pages_.move(page, overtaken ? State::invalid : State::clean);
  return !overtaken;
}

void Fetches::count_arrivals(Fetch& fetch, std::size_t pages) {
  pages_fetched_.add(pages);
  pages_in_flight_ -= pages;
  fetch.pages_left -= pages;
  arrivals_.fetch_add(1, std::memory_order_relaxed);
  if (fetch.pages_left != 0) return;
  --fetches_in_flight_;
  versions_.confirm(fetch.home, fetch.required);
  if (fetch.overtaken) fetch_retries_.add();
}

// No handler runs at either end, so this thread waits for the whole fetch, and then ends it.
void Fetches::read_remotely(Fetch& fetch, const Runs& runs, PageLock& lock) {
  const bool check_versions = !versions_.confirmed(fetch.home);
  lock.unlock();
  {
    const Booked waiting(messenger_.probe(), Activity::data);
    if (!read(fetch, runs.all(), check_versions)) {
      fetch_retries_.add();
      while (!read(fetch, {}, true)) {
      }
      read(fetch, runs.all(), false);
    }
  }
  lock.lock();
  for (const PageRun run : runs.all()) {
    for (const Page page : run) arrive(fetch, page);
  }
  count_arrivals(fetch, fetch.pages_left);
  messenger_.waiter().wake();
}

bool Fetches::read(const Fetch& fetch, std::span<const PageRun> runs, bool check_versions) {
  Fabric& fabric = messenger_.fabric();
  union Handles {  // so that a miss does not pay for initialising them all
    Handles() {}
    std::array<Handle, Runs::capacity + 1> all;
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
  for (const PageRun run : runs) {
    handles.all[count++] =
        fabric.read(fetch.home, memory_.remote(run.first), memory_.data(run), Flags::more);
  }
  fabric.flush();
  // The kernel finds memory for the pages while the request is on its way.
  for (const PageRun run : runs) memory_.populate(run);
  for (const Handle& handle : std::span(handles.all).first(count)) messenger_.wait(handle);
  return !check_versions || held.covers(fetch.required);
}

}  // namespace edgedsm::lrc

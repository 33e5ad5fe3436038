#include "coherence/lrc/page_table.hpp"

namespace edgedsm::lrc {
namespace {

/// Runs with no more than this many closed pages between them are closed in one system call.
constexpr std::int64_t widest_gap = 128;

constexpr auto allowed_moves = [] {
  std::array<std::uint16_t, state_names.size()> to_states{};
  for (const auto [from, to] : transitions) {
    to_states[static_cast<std::size_t>(from)] |= 1U << static_cast<unsigned>(to);
  }
  return to_states;
}();

}  // namespace

PageStates::PageStates(const ProtocolParts& parts)
    : memory_(parts.memory),
      homes_(parts.homes),
      diffs_(parts.diffs),
      probe_(parts.messenger.probe()),
      mutex_(parts.mutex),
      self_(parts.messenger.self()),
      count_(memory_.pages()),
      page_bytes_(memory_.page_bytes()),
      entries_(count_),
      met_groups_(count_ / group_pages + 1),
      lives_(count_),
      closing_(parts.messenger.tuning().runs_to_protect),
      protecting_(parts.messenger.tuning().runs_to_protect) {}

void PageStates::move(Page page, State to) {
  const State from = state(page);
  probe_.note(page, name_of(from), name_of(to));
  if ((allowed_moves[static_cast<std::size_t>(from)] >> static_cast<unsigned>(to) & 1) == 0) {
    fail_with("internal error: page {} cannot go from {} to {}", index(page), name_of(from),
              name_of(to));
  }
  Entry& entry = entries_[page];
  const Access access = memory_.access(page);
  invariant(at_home(to) == (homes_.known(page) == self_),
            "a page has a home's state at its home only");
  invariant(entry.twin != nullptr || !is_open(to) || at_home(to), "an open copy has a twin");
  invariant(access == Access::none || !(is_arriving(from) || to == State::fetching),
            "a page is closed while it is fetched");
  // Another worker may write the page for as long as it can, so the last diff comes after that.
  const bool released = is_open(from) && !is_open(to) && at_home(from) == at_home(to);
  invariant(!released || to == State::home_alone || access != Access::write,
            "a page is write-protected before its last diff");

  if (!is_open(to)) drop_twin(page);
  if (!entry.met) met_groups_[index(page) / group_pages] = entry.met = true;
  entry.state = to;
  if (to == State::invalid || at_home(to)) entry.hidden = false;
  if (access > allowed(page)) lower(page, allowed(page));
}

void PageStates::open(Page page, std::byte* twin) {
  invariant(entries_[page].twin == nullptr, "a page has one twin at most");
  entries_[page].twin = twin;
  move(page, at_home(state(page)) ? State::home_dirty : State::dirty);
}

void PageStates::drop_twin(Page page) {
  if (entries_[page].twin != nullptr) diffs_.drop_twin(std::exchange(entries_[page].twin, nullptr));
}

void PageStates::learn_own(PageRun run) {
  homes_.learn(run, self_);
  for (const Page page : run) invariant(at_home(state(page)), "the nodes agree on a page's home");
}

void PageStates::seal(PageRun run) {
  any_past_ = true;
  for (const Page page : run) {
    probe_.note(page, "sealed");
    if (std::exchange(lives_[page], Life::sealed) != Life::sealed) ++sealing_;
  }
}

void PageStates::forget(PageRun run) {
  for (const Page page : run) {
    probe_.note(page, "forgotten");
    lives_[page] = Life::later;
    if (!has_met(page)) continue;
    const State last = state(page);
    invariant(last == State::invalid || (at_home(last) && !is_open(last)),
              "a sealed page is neither fetched nor opened");
    entries_[page] = {};
  }
  sealing_ -= run.count;
}

void PageStates::hide(Page page) {
  probe_.note(page, "hidden");
  entries_[page].hidden = true;
  if (memory_.access(page) != Access::none) lower(page, Access::none);
}

void PageStates::write_protect(Page page) {
  if (memory_.access(page) == Access::write) lower(page, Access::read);
}

Access PageStates::allowed(Page page) const {
  if (is_sealed(page)) return Access::none;
  const State now = state(page);
  if (entries_[page].hidden || !(at_home(now) || is_valid_copy(now))) return Access::none;
  return now == State::clean || now == State::home_shared ? Access::read : Access::write;
}

void PageStates::lower(Page page, Access to) {
  RunQueue& queue = to == Access::none ? closing_ : protecting_;
  if (queue.full()) settle();
  queue.add(page);
}

std::span<const PageRun> PageStates::RunQueue::take() {
  const std::span runs(runs_.data(), std::exchange(count_, 0));
  std::ranges::sort(runs, {}, &PageRun::first);
  return runs;
}

void PageStates::settle() {
  if (!closing_.empty()) close_queued();
  RunJoiner read_only([this](PageRun run) { memory_.set_access(run, Access::read); });
  for (const PageRun run : protecting_.take()) {
    for (const Page page : run) {
      if (memory_.access(page) == Access::write) read_only.add(page);
    }
  }
}

void PageStates::close_queued() {
  PageRun range{};
  const auto reaches = [&](Page page) {
    if (range.count == 0 || page - range.end() > widest_gap) return false;
    for (Page between = range.end(); between < page; ++between) {
      if (memory_.access(between) != Access::none) return false;
    }
    return true;
  };
  for (const PageRun run : closing_.take()) {
    for (const Page page : run) {
      if (range.count != 0 && page < range.end()) continue;
      // A parcel may have made the page valid again since it was queued.
      if (allowed(page) != Access::none) continue;
      if (!reaches(page)) {
        if (range.count != 0) memory_.set_access(range, Access::none);
        range.first = page;
      }
      range.count = static_cast<std::uint32_t>(page - range.first + 1);
    }
  }
  if (range.count != 0) memory_.set_access(range, Access::none);
}

void PageStates::grant(std::span<const Plan::Step> steps) {
  RunJoiner readable([this](PageRun run) { memory_.set_access(run, Access::read); });
  RunJoiner writable([this](PageRun run) { memory_.set_access(run, Access::write); });
  for (const Plan::Step step : steps) {
    const Access access = allowed(step.page);
    if (access <= memory_.access(step.page)) continue;
    access == Access::write ? writable.add(step.page) : readable.add(step.page);
  }
}

void PageStates::install(PageRun run, ConstBytes bytes) {
  for (Page first = run.begin(), end = first; first != run.end(); first = end) {
    const Access access = allowed(first);
    while (end != run.end() && allowed(end) == access) ++end;
    const auto pages = static_cast<std::uint32_t>(end - first);
    memory_.install({first, pages},
                    bytes.empty()
                        ? bytes
                        : bytes.subspan((first - run.first) * page_bytes_, pages * page_bytes_),
                    access);
  }
}

}  // namespace edgedsm::lrc

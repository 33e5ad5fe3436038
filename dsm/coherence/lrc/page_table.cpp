#include "coherence/lrc/page_table.hpp"

namespace edgedsm::lrc {
namespace {

/// To put the receive thread to sleep and wake it again costs about as much as so many.
constexpr std::size_t few_interrupts = 2;

constexpr auto allowed_moves = [] {
  std::array<std::uint16_t, state_names.size()> to_states{};
  for (const auto [from, to] : transitions) {
    to_states[static_cast<std::size_t>(from)] |= 1U << static_cast<unsigned>(to);
  }
  return to_states;
}();

}  // namespace

PageStates::PageStates(const ProtocolParts& parts, const Room& room, NodeId self)
    : memory_(parts.memory),
      homes_(parts.homes),
      diffs_(parts.diffs),
      probe_(parts.probe),
      waiter_(parts.waiter),
      room_(room),
      self_(self),
      nodes_(parts.fabric.nodes()),
      count_(memory_.pages()),
      page_bytes_(memory_.page_bytes()),
      locks_(parts.waiter, count_),
      records_(count_),
      met_groups_(count_ / group_pages + 1),
      lives_(count_) {}

PageStates::Lock::~Lock() {
  for (const Page page : pages_) {
    invariant(table_.access(page) <= table_.allowed(page),
              "no page has more access than its state allows");
  }
  table_.locks_.unlock(pages_);
}

void PageStates::move(Page page, State to) {
  const State from = state(page);
  probe_.note(page, name_of(from), name_of(to));
  if ((allowed_moves[static_cast<std::size_t>(from)] >> static_cast<unsigned>(to) & 1) == 0) {
    fail_with("internal error: page {} cannot go from {} to {}", index(page), name_of(from),
              name_of(to));
  }
  Record& record = records_[page];
  const Access access = memory_.access(page);
  invariant(locks_.is_locked(page), "a page changes its state under its lock");
  invariant((to >= State::lent) == (homes_.known(page) == self_),
            "a page has a home's state at its home only");
  invariant(record.twin != nullptr || !is_open(to) || at_home(to), "an open copy has a twin");
  invariant(access == Access::none || !(is_arriving(from) || is_arriving(to)),
            "a page is closed while it is fetched");
  // Another worker may write the page for as long as it can, so the last diff comes after that.
  const bool released = is_open(from) && !is_open(to) && at_home(from) == at_home(to);
  invariant(!released || to == State::home_alone || access != Access::write,
            "a page is write-protected before its last diff");

  if (!is_open(to) && to != State::recalling) drop_twin(page);
  record.state.store(to, std::memory_order_relaxed);
  if (!has_met(page)) {
    met_groups_[index(page) / group_pages] = true;
    record.met.store(true, std::memory_order_release);
  }
  if (to == State::invalid || at_home(to)) record.hidden = false;
  if (to == State::invalid) probe_.copy_lost(page);
  set_holds_copy(page, to < State::lent);
}

void PageStates::set_holds_copy(Page page, bool holds) {
  if (records_[page].holds_copy == holds) return;
  records_[page].holds_copy = holds;
  copies_.store(holds ? copies_ + 1 : copies_ - 1, std::memory_order_relaxed);
}

void PageStates::drop_twin(Page page) {
  if (twin(page) != nullptr) diffs_.drop_twin(std::exchange(records_[page].twin, nullptr));
}

void PageStates::learn_own(PageRun run) {
  homes_.learn(run, self_);
  for (const Page page : run)
    invariant(state(page) >= State::lent, "the nodes agree on a page's home");
}

void PageStates::seal(Page page, bool for_spill) {
  probe_.note(page, for_spill ? "sealed for a spill" : "sealed");
  any_past_.store(true, std::memory_order_relaxed);
  lives_[page].store(for_spill ? Life::spilling : Life::freed, std::memory_order_relaxed);
}

void PageStates::forget(Page page) {
  probe_.note(page, "forgotten");
  const bool was_freed = is_freed(page);
  lives_[page].store(Life::later, std::memory_order_release);
  if (!has_met(page)) return;
  if (was_freed) records_[page].was_evicted = false;
  const State last = state(page);
  invariant(last == State::invalid || (at_home(last) && !is_open(last)),
            "a sealed page is neither fetched nor opened");
  Record& record = records_[page];
  record.met.store(false, std::memory_order_relaxed);
  record.hidden = record.had_pushed_diff = record.had_diff = false;
  record.fetches = 0;
  set_holds_copy(page, false);
}

void PageStates::hide(Page page) {
  probe_.note(page, "hidden");
  records_[page].hidden = true;
}

Access PageStates::allowed(Page page) const {
  if (is_sealed(page) || records_[page].hidden || !is_present(page)) return Access::none;
  const State now = state(page);
  return now == State::clean || now == State::home_shared ? Access::read : Access::write;
}

void PageStates::settle(std::span<const Page> pages) {
  PageList closed;
  PageList read_only;
  for (const Page page : pages) {
    const Access most = allowed(page);
    if (access(page) > most) (most == Access::none ? closed : read_only).add(page);
  }
  lower(read_only, closed);
}

void PageStates::lower(const PageList& read_only, std::span<const Page> closed) {
  std::size_t interrupts = 0;
  read_only.for_each_run([&](PageRun) { ++interrupts; });
  for (std::size_t last = SIZE_MAX; const Page page : closed) {
    const std::size_t table = index(page) * page_bytes_ / page_table_bytes;
    interrupts += std::exchange(last, table) != table ? 1 : 0;
  }
  const auto change = [&] {
    read_only.for_each_run([this](PageRun run) { memory_.set_access(run, Access::read); });
    if (!closed.empty()) memory_.close(closed);
    return true;
  };
  interrupts > few_interrupts ? waiter_.protect_many(change) : void(change());
}

void PageStates::grant(std::span<const Page> pages) {
  RunJoiner readable([this](PageRun run) { memory_.set_access(run, Access::read); });
  RunJoiner writable([this](PageRun run) { memory_.set_access(run, Access::write); });
  for (const Page page : pages) {
    const Access most = allowed(page);
    if (access(page) < most) most == Access::write ? writable.add(page) : readable.add(page);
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

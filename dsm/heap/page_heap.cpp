#include "heap/page_heap.hpp"

#include "edgedsm/edgedsm.h"

namespace edgedsm {

struct PageHeap::Request {
  static constexpr Kind kind = Kind::heap_request;
  /// The runs follow an `end_renewal`.
  enum class Verb : std::uint8_t { allocate, free, look_up, begin_renewal, end_renewal };

  Verb verb;
  Ledger::Entry entry;
  int placement;
  std::size_t alignment;
  Answers::Address from;
};

struct PageHeap::Answer {
  /// Its run is empty in a refusal.
  Ledger::Entry entry;
  /// The asker should renew freed pages, which a callback cannot.
  bool renew;
  std::size_t pages_in_use;
};

PageHeap::PageHeap(const HeapParts& parts, Answers& answers)
    : messenger_(parts.messenger),
      directory_(parts.directory),
      answers_(answers),
      requests_(messenger_.probe().counter("heap_requests")),
      renewal_(parts,
               [this](PageRun run) {
                 forget(run);
                 on_freed(run);
               }),
      mutex_(messenger_.waiter()),
      known_(parts.memory.pages()) {
  if (messenger_.self() != Directory::keeper) return;
  const Page first =
      parts.view.locate(reinterpret_cast<std::uintptr_t>(parts.view.heap().data()))->page;
  ledger_ = std::make_unique<Ledger>(run_between(first, page_at(parts.memory.pages())),
                                     messenger_.tuning(), parts.memory.page_bytes());
  directory_.end_statics(first);
  messenger_.on<Request>(
      [this](NodeId, const Request& request, ConstBytes body) { serve(request, body); });
}

PageHeap::Answer PageHeap::ask(const Request& request) {
  requests_.add();
  return answers_.ask<Answer>(Directory::keeper, request);
}

std::optional<PageRun> PageHeap::allocate(const Ledger::Entry& wanted, int placement,
                                          std::size_t alignment) {
  for (;;) {
    const Answer answer = ask({Request::Verb::allocate, wanted, placement, alignment});
    const Holding holding = answer.entry.holding;
    if (holding.run.count != 0) {
      remember(holding.run.first, holding);
      on_growth(answer.pages_in_use);
      return holding.run;
    }
    if (!answer.renew) return std::nullopt;
    if (!renew_some()) messenger_.pause(std::chrono::microseconds(100));  // another thread is at it
  }
}

bool PageHeap::free(PageRun part) {
  const Answer answer = ask({Request::Verb::free, {{part}}});
  remember(part.first, {});
  if (answer.renew) renew_some();
  return answer.entry.holding.run.count != 0;
}

void PageHeap::renew(PageRun run) {
  const Booked renewing(messenger_.probe(), Activity::protocol);
  renewal_.renew({{run}, 1});
}

bool PageHeap::renew_some() {
  const Booked renewing(messenger_.probe(), Activity::protocol);
  for (bool any = false;; any = true) {
    const auto freed =
        answers_.ask<FreedRuns>(Directory::keeper, Request{Request::Verb::begin_renewal});
    if (freed.count == 0) return any;
    renewal_.renew(freed);
    const Request end{Request::Verb::end_renewal};
    if (!answers_.ask<Answer>(Directory::keeper, end, bytes_of(freed)).renew) return true;
  }
}

Ledger::Entry PageHeap::look_up(Page page) {
  return ask({Request::Verb::look_up, {{{page, 1}}}}).entry;
}

std::size_t PageHeap::pages_in_use() { return ask({Request::Verb::look_up}).pages_in_use; }

Holding PageHeap::holding_of(Page page) {
  {
    const std::scoped_lock lock(mutex_);
    if (known_[page].run.count != 0) return known_[page];
  }
  const Holding holding = look_up(page).holding;
  remember(page, holding);
  return holding;
}

void PageHeap::remember(Page page, Holding holding) {
  const std::scoped_lock lock(mutex_);
  known_[page] = holding;
}

void PageHeap::forget(PageRun run) {
  const std::scoped_lock lock(mutex_);
  for (const Page page : run) {
    if (known_[page].run.count != 0) known_[page] = {};
  }
}

void PageHeap::serve(const Request& request, ConstBytes body) {
  const std::scoped_lock lock(mutex_);
  const PageRun run = request.entry.holding.run;
  switch (request.verb) {
    case Request::Verb::allocate:
      return answers_.give(request.from, grant(request));
    case Request::Verb::free:
      return answers_.give(request.from, take_back(run));
    case Request::Verb::look_up: {
      const Ledger::Entry* const entry = ledger_->find(run.first);
      return answers_.give(request.from,
                           Answer{.entry = entry != nullptr ? *entry : Ledger::Entry{},
                                  .pages_in_use = ledger_->pages_in_use()});
    }
    case Request::Verb::begin_renewal:
      return answers_.give(request.from, ledger_->begin_renewal());
    case Request::Verb::end_renewal:
      ledger_->end_renewal(take<FreedRuns>(body));
      return answers_.give(request.from, Answer{.renew = ledger_->is_renewal_due()});
  }
}

PageHeap::Answer PageHeap::grant(const Request& request) {
  const std::optional<PageRun> grant = ledger_->allocate(request.entry, request.alignment);
  if (!grant) return {.renew = ledger_->renewal_may_help(request.entry.holding.run.count)};
  directory_.begin_block(*grant, request.placement);
  return {.entry = *ledger_->find(grant->first), .pages_in_use = ledger_->pages_in_use()};
}

PageHeap::Answer PageHeap::take_back(PageRun part) {
  const Ledger::Entry* const found = ledger_->find(part.first);
  if (found == nullptr || found->holding.run.end() < part.end()) return {};
  const Ledger::Entry entry = *found;
  ledger_->free(part);
  directory_.end_block(entry.holding.run, part);
  return {.entry = entry, .renew = ledger_->is_renewal_due()};
}

}  // namespace edgedsm

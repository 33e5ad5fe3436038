#include "coherence/policy/neighbourhoods.hpp"

#include <bit>

namespace edgedsm::policy {
namespace {

constexpr std::size_t most_block_pages = 32;
constexpr std::size_t guesses_a_probe = 7;
constexpr std::size_t remembered_probes = 256;
/// In misses.
constexpr std::size_t pause_a_write = 8;
constexpr std::size_t longest_pause = 256;

}  // namespace

Neighbourhoods::Neighbourhoods(const PageView& pages, const Tuning& tuning,
                               const Borrowing& borrowing)
    : pages_(pages),
      borrowing_(borrowing),
      block_pages_(
          std::min({most_block_pages, tuning.read_ahead_pages, tuning.history_reach_pages})),
      blocks_(pages.count() / block_pages_ + 1) {}

// A miss costs as much as about eight pages that go unused.
int Neighbourhoods::misses_needed(Score score) {
  if (5 * score.used > 2 * score.probes + 4) return 2;
  return 6 * score.used + 8 > score.probes ? 4 : 10;
}

void Neighbourhoods::note_use(Page page, Access wanted) {
  Block& block = block_of(page);
  if (block.epoch != epoch_ || (block.guessed & bit_of(page)) == 0) return;
  // The streams borrow pages or open them as they come, but only if they see the misses.
  if (wanted == Access::write) pause_ = std::min(pause_ + pause_a_write, longest_pause);
  if ((block.probes & bit_of(page)) != 0 && pages_.state(page) != State::invalid) ++score_.used;
  block.probes &= ~bit_of(page);
}

void Neighbourhoods::on_miss(Page page, Plan& plan) {
  if (pause_ != 0) return void(--pause_);
  Block& block = block_of(page);
  if (block.epoch != epoch_) block = {.epoch = epoch_};
  block.missed |= bit_of(page);
  if (std::popcount(block.missed | block.guessed) < misses_needed(score_)) return;
  const Page first = page_at(index(page) - index(page) % block_pages_);
  const Page end = page_at(std::min(index(first) + block_pages_, pages_.count()));
  for (const Page other : run_between(first, end)) {
    if (((block.missed | block.guessed) & bit_of(other)) != 0 ||
        pages_.state(other) != State::invalid || !pages_.home(other) || borrowing_.has_loans(other))
      continue;
    block.guessed |= bit_of(other);
    const bool is_probe = ++guesses_ % guesses_a_probe == 0;
    plan.add(other, is_probe ? Intent::hide : Intent::read);
    if (!is_probe) continue;
    block.probes |= bit_of(other);
    if (++score_.probes == remembered_probes) score_ = {score_.probes / 2, score_.used / 2};
  }
}

}  // namespace edgedsm::policy

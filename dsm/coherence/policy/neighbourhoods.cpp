#include "coherence/policy/neighbourhoods.hpp"

#include <bit>

namespace edgedsm::policy {
namespace {

constexpr std::size_t most_block_pages = 32;
constexpr std::size_t guesses_a_probe = 7;
constexpr std::size_t remembered_probes = 256;

}  // namespace

Neighbourhoods::Neighbourhoods(const PageView& pages, const Tuning& tuning)
    : pages_(pages),
      block_pages_(std::min({most_block_pages, tuning.read_ahead_pages, tuning.history_reach_pages})),
      blocks_(pages.count() / block_pages_ + 1) {}

// A miss costs as much as about eight pages that go unused.
int Neighbourhoods::misses_needed(Score score) {
  if (5 * score.used > 2 * score.probes + 4) return 2;
  return 6 * score.used + 8 > score.probes ? 4 : 10;
}

void Neighbourhoods::note_use(Page page) {
  Block& block = block_of(page);
  if ((block.probes & bit_of(page)) == 0) return;
  block.probes &= ~bit_of(page);
  if (block.epoch == epoch_ && pages_.state(page) != State::invalid) ++score_.used;
}

void Neighbourhoods::on_miss(Page page, Plan& plan) {
  Block& block = block_of(page);
  if (block.epoch != epoch_) block = {.epoch = epoch_};
  block.asked |= bit_of(page);
  if (std::popcount(block.asked) < misses_needed(score_)) return;
  const Page first = page_at(index(page) - index(page) % block_pages_);
  const Page end = page_at(std::min(index(first) + block_pages_, pages_.count()));
  for (const Page other : run_between(first, end)) {
    if ((block.asked & bit_of(other)) != 0 || pages_.state(other) != State::invalid ||
        !pages_.home(other))
      continue;
    block.asked |= bit_of(other);
    const bool is_probe = ++guesses_ % guesses_a_probe == 0;
    plan.add(other, is_probe ? Intent::hide : Intent::read);
    if (!is_probe) continue;
    block.probes |= bit_of(other);
    if (++score_.probes == remembered_probes) score_ = {score_.probes / 2, score_.used / 2};
  }
}

}  // namespace edgedsm::policy

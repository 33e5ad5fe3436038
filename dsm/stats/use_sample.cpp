#include "stats/use_sample.hpp"

#include <algorithm>
#include <bit>

namespace edgedsm {
namespace {

/// The blocks double in length after this many, so their error stays a small share of the arrivals.
constexpr std::uint64_t blocks_of_a_length = 16;
constexpr std::uint64_t longest_block = 256;

std::uint64_t scrambled(std::uint64_t number) {
  for (int round = 0; round < 3; ++round) number = (number ^ number >> 31) * 0x9e3779b97f4a7c15;
  return number >> 32;
}

}  // namespace

std::uint64_t UseSample::shown(std::uint64_t counted, std::uint64_t pages_fetched) {
  // A timed part may use pages that arrived before it, and the last block may be incomplete.
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(counted), 0,
                                  static_cast<std::int64_t>(pages_fetched));
}

UseSample::UseSample(ProgramView& view, std::size_t pages, Probe& probe, Waiter& waiter,
                     std::uint64_t seed)
    : view_(view),
      unused_(probe.counter(counter_name)),
      seed_(seed),
      weights_(pages),
      locks_(waiter, pages) {}

std::uint16_t UseSample::next_weight() {
  const std::uint64_t number = arrivals_.fetch_add(1, std::memory_order_relaxed);
  const std::uint64_t length =
      std::clamp<std::uint64_t>(std::bit_floor(number / blocks_of_a_length), 1, longest_block);
  const std::uint64_t place = number & (length - 1);
  return place == (scrambled(number - place + (seed_ << 48)) & (length - 1)) ? length : 0;
}

std::uint16_t UseSample::set_weight(Page page, std::uint16_t weight) {
  if (weight == 0 && weights_[page].load(std::memory_order_relaxed) == 0) return 0;
  const PageRun run{page, 1};
  locks_.lock(run);
  // Whoever finds the page closed must also find its weight.
  if (weight == 0) view_.set_ceiling(run, ProgramView::Limiter::use_sample, Access::write);
  const std::uint16_t old = weights_[page].exchange(weight);
  if (weight != 0) view_.set_ceiling(run, ProgramView::Limiter::use_sample, Access::none);
  locks_.unlock(run);
  return old;
}

void UseSample::arrived(Page page) {
  const std::uint16_t weight = next_weight();
  if (weight != 0) unused_.add(weight);
  set_weight(page, weight);
}

void UseSample::lost(Page page) { set_weight(page, 0); }

bool UseSample::note_use(Page page) {
  const std::uint64_t weight = set_weight(page, 0);
  if (weight != 0) unused_.add(-weight);
  return weight != 0;
}

}  // namespace edgedsm

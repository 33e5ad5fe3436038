// The parallel sort. A worker reads its own slice, and writes all over the other array.
#include <algorithm>
#include <vector>

#include "partition.hpp"
#include "radix.hpp"

namespace splash::radix {
namespace {

struct Digit {
  int shift;
  Key mask;
  Key operator()(Key key) const { return key >> shift & mask; }
};

void count_digits(std::span<const Key> keys, Digit digit, std::span<Count> counts) {
  std::fill(counts.begin(), counts.end(), 0);
  for (const Key key : keys) ++counts[digit(key)];
}

/// Keys with equal digits keep their order, which preserves the work of earlier passes.
void scatter(std::span<const Key> keys, Digit digit, std::span<Count> places, std::span<Key> to) {
  for (const Key key : keys) to[places[digit(key)]++] = key;
}

}  // namespace

void sort(Problem& problem, int worker) {
  Team& team = problem.team;
  const HistogramTree tree = problem.tree;
  const HistogramTree::Chain chain = tree.chain_of(worker);
  const int leaf = chain.back();
  const Range mine = slice(std::ssize(problem.keys[0]), worker, team.size());
  const auto own = [&](int pass) {
    return problem.keys[pass % 2].subspan(mine.begin, mine.size());
  };

  KeySource source(problem.key_limit, mine.begin);
  for (Key& key : own(0)) key = source.next();
  for (Key& key : own(1)) key = 0;
  tree.claim(chain);
  std::vector<Count> tally(tree.counts(leaf).size());

  team.begin_timed_part(worker);
  Stopwatch watch;
  for (int pass = 0; pass < problem.passes; ++pass) {
    const Digit digit{pass * problem.digit_bits, static_cast<Key>(tally.size() - 1)};
    if (pass > 0) team.barrier();
    count_digits(own(pass), digit, tally);
    std::copy(tally.begin(), tally.end(), tree.counts(leaf).begin());
    team.barrier();
    tree.sum_upwards(chain);
    team.barrier();
    tree.place_downwards(chain);
    std::copy_n(tree.starts(leaf).begin(), tally.size(), tally.begin());
    team.barrier();
    watch.lap(ranking);
    scatter(own(pass), digit, tally, problem.keys[(pass + 1) % 2]);
    watch.lap(moving);
  }
  team.end_timed_part(worker);
  problem.times[worker] = watch.times();
}

}  // namespace splash::radix

#include "histogram_tree.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>
#include <numeric>

#include "partition.hpp"

namespace splash::radix {
namespace {

void add(std::span<const Count> one, std::span<const Count> other, std::span<Count> sum) {
  std::transform(one.begin(), one.end(), other.begin(), sum.begin(), std::plus());
}

}  // namespace

HistogramTree::HistogramTree(int workers, std::int64_t radix)
    : workers_(workers), radix_(radix), node_stride_(fill_pages<Count>(2 * radix)) {
  const std::size_t nodes = 2 * std::bit_ceil(static_cast<std::size_t>(workers));
  cells_ = edgedsm::allocate<Count>(nodes * node_stride_, "histogram tree");
  ready_ = edgedsm::allocate<edgedsm::Semaphore>(nodes, "histogram flags");
  std::uninitialized_value_construct_n(ready_, nodes);
}

HistogramTree::Chain HistogramTree::chain_of(int worker) const {
  Chain chain;
  Range under{0, workers_};
  for (int node = root;;) {
    if (under.end == worker + 1) chain.push_back(node);
    if (under.size() == 1) return chain;
    const std::int64_t middle = under.begin + under.size() / 2;
    node = worker < middle ? 2 * node : 2 * node + 1;
    (worker < middle ? under.end : under.begin) = middle;
  }
}

void HistogramTree::claim(const Chain& chain) const {
  for (const int node : chain) std::fill_n(counts(node).data(), 2 * radix_, 0);
}

void HistogramTree::sum_upwards(const Chain& chain) const {
  for (auto node = chain.rbegin() + 1; node != chain.rend(); ++node) {
    const int left = 2 * *node;
    ready_[left].wait();
    add(counts(left), counts(left + 1), counts(*node));
  }
  if (chain.front() != root) ready_[chain.front()].post();
}

void HistogramTree::place_downwards(const Chain& chain) const {
  const int top = chain.front();
  if (top == root) {
    std::exclusive_scan(counts(root).begin(), counts(root).end(), starts(root).begin(), Count{0});
  } else {
    // A left child's keys start where its parent's do.
    ready_[top].wait();
    std::copy_n(starts(top / 2).begin(), radix_, starts(top).begin());
  }
  for (const int node : std::span(chain).first(chain.size() - 1)) {
    const int left = 2 * node;
    ready_[left].post();
    add(starts(node), counts(left), starts(left + 1));
  }
}

}  // namespace splash::radix

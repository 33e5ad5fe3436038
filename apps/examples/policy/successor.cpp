// A correlation prefetcher: a miss also fetches the pages whose misses followed it the last time.
#include <edgedsm/policy.hpp>

using namespace edgedsm;

class Successor : public Amendment {
 public:
  explicit Successor(const PolicyServices& node)
      : Amendment(node),
        pages_(node.pages),
        next_(node.pages.count()),
        guesses_(node.counters.named("successor_guesses")) {
    node.options.add(multiedge::Setting::integer("depth", depth_, 0, 256, "misses to look ahead"));
  }

  void on_fault(Page page, Access wanted, Plan& plan) override {
    Amendment::on_fault(page, wanted, plan);
    if (pages_.state(page) != State::invalid) return;
    next_[last_miss_] = page;
    last_miss_ = page;
    for (int step = 0; step < depth_; ++step) {
      const std::optional<Page> next = next_[last_miss_];
      if (!next || *next == page) break;
      // The next miss continues the chain, so that a good guess does not cut itself out of it.
      last_miss_ = *next;
      if (pages_.state(*next) != State::invalid) continue;
      plan.add(*next, Intent::read);
      guesses_.add();
    }
  }

 private:
  const PageView& pages_;
  PageTable<std::optional<Page>> next_;
  Page last_miss_{};
  Counter& guesses_;
  std::int64_t depth_ = 8;
};

EDGEDSM_POLICY(Successor);

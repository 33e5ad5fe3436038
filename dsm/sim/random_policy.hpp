// A policy that answers at random. It must never give a wrong value.
#pragma once

#include "coherence/policy/policy.hpp"
#include "sim/fibers.hpp"

namespace edgedsm::simulated {

class RandomPolicy final : public Policy {
 public:
  /// It favours the first `busy_pages`, but also names pages that do not exist.
  RandomPolicy(const PageView& pages, std::size_t busy_pages, std::uint64_t seed)
      : pages_(pages), busy_pages_(busy_pages), random_(seed) {}

  std::uint32_t claim(Page /*page*/, Access /*wanted*/) override {
    return random_.among<std::uint32_t>({0, 1, 1, 3, 1U << 30});
  }
  void on_fault(Page /*page*/, Access /*wanted*/, Plan& plan) override { add_pages(plan); }
  std::uint16_t parcels_wanted(Page /*page*/) override {
    return random_.among<std::uint16_t>({0, 1, 5, 65535});
  }
  void on_fetch(Page /*page*/) override {}
  Intent intent_for(Page /*page*/) override {
    if (random_.chance(greed_))
      return random_.among({Intent::borrow, Intent::borrow, Intent::borrow_hidden});
    return static_cast<Intent>(random_.below(4));
  }
  void on_opened(Page /*page*/) override {}
  bool keeps_open(Page /*page*/) override { return random_.chance(keenness_); }
  void on_released(Page /*page*/, bool /*changed*/, bool /*compared*/) override {}
  bool pushes(Page /*page*/, std::size_t /*bytes*/, std::size_t /*readers*/) override {
    return random_.chance(0.95);
  }
  bool wants_home(Page /*page*/) override { return random_.chance(0.5); }
  bool lets_copy_lapse(Page /*page*/, bool /*is_scattered*/, std::uint32_t /*digest*/) override {
    return random_.chance(laxness_);
  }
  bool gives_home_away(Page /*page*/, NodeId /*writer*/) override {
    return random_.chance(generosity_);
  }
  void on_acquire(bool /*at_barrier*/) override {}
  void on_notice(Page /*page*/, bool /*invalidated*/) override {}
  bool wants_updates(Page /*page*/, NodeId writer) override {
    return random_.chance(writer == NodeId{0} ? appetite_for_node_0_ : appetite_);
  }
  Verdict on_update(Page /*page*/, std::size_t /*bytes*/) override {
    return random_.chance(keenness_) ? Verdict::keep
                                     : random_.among({Verdict::hide, Verdict::hide, Verdict::stop});
  }
  void on_updates_overflowed(Page /*page*/) override {}
  bool after_barrier(Plan& plan) override {
    add_pages(plan);
    return random_.chance(0.2);
  }
  void choose_victims(std::size_t /*wanted*/, Plan& victims) override { add_pages(victims); }

 private:
  void add_pages(Plan& plan) {
    for (std::uint64_t count = random_.among({0, 0, 1, 2, 6}); count != 0; --count) {
      const Page page =
          page_at(random_.below(random_.chance(0.9) ? busy_pages_ : 2 * pages_.count()));
      plan.add(page, intent_for(page));
    }
  }

  const PageView& pages_;
  std::size_t busy_pages_;
  Random random_;
  double appetite_ = random_.among({0.1, 0.4, 0.9});
  double appetite_for_node_0_ = random_.among({0.0, 0.0, appetite_});
  double keenness_ = random_.among({0.3, 0.8, 0.97});
  double greed_ = random_.among({0.0, 0.2, 0.8});
  double laxness_ = random_.among({0.0, 0.0, 0.5, 0.9});
  double generosity_ = random_.among({0.0, 0.05, 0.5});
};

}  // namespace edgedsm::simulated

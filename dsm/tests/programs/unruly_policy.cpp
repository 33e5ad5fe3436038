// A policy that gives each kind of advice that is out of range, as `--protocol-options wrong=KIND`
// says.
#include <bit>
#include <edgedsm/policy.hpp>

namespace {

using namespace edgedsm;

class Unruly : public Amendment {
 public:
  explicit Unruly(const PolicyServices& node)
      : Amendment(node), pages_(node.pages), intervals_(node.counters.named("intervals_seen")) {
    node.options.add(multiedge::Setting::choice(
        "wrong", wrong_, {"none", "page", "intent", "claim", "verdict", "barrier", "passed"},
        "the kind"));
  }

  std::uint32_t claim(Page page, Access wanted) override {
    return wrong_ == "claim" ? 1U << 30 : Amendment::claim(page, wanted);
  }
  void on_fault(Page page, Access wanted, Plan& plan) override {
    plan.clear();
    if (wrong_ == "page" && !pages_.home(nowhere) && pages_.state(nowhere) == State::invalid)
      plan.add(nowhere, Intent::read);
    Amendment::on_fault(wrong_ == "passed" ? nowhere : page, wanted, plan);
    if (wrong_ == "intent") plan.add(page + 1, beyond<Intent>());
  }
  Intent intent_for(Page page) override {
    return wrong_ == "intent" ? beyond<Intent>() : Amendment::intent_for(page);
  }
  bool wants_updates(Page /*page*/, NodeId /*writer*/) override { return true; }
  Verdict on_update(Page /*page*/, std::size_t /*bytes*/) override {
    return wrong_ == "verdict" ? beyond<Verdict>() : Verdict::keep;
  }
  bool after_barrier(Plan& plan) override {
    return wrong_ == "barrier" || Amendment::after_barrier(plan);
  }
  void on_interval() override { intervals_.add(); }

 private:
  static constexpr Page nowhere = page_at(0xfffffff0);
  template <class Enum>
  static Enum beyond() {
    return std::bit_cast<Enum>(std::uint8_t{200});
  }

  const PageView& pages_;
  Counter& intervals_;
  std::string wrong_ = "none";
};

}  // namespace

EDGEDSM_POLICY(Unruly);

#include "sim/coverage.hpp"

#include <fmt/format.h>

#include "coherence/page_state.hpp"

namespace edgedsm::simulated {

void Coverage::add(const Checker& checker) {
  std::array<bool, optimisations.size()> acted{};
  std::ranges::transform(optimisations, acted.begin(),
                         [&](std::string_view name) { return checker.total(name) != 0; });
  for (std::size_t one = 0; one < acted.size(); ++one) {
    for (std::size_t other = 0; other < acted.size(); ++other)
      seeds_with_both_[one][other] += acted[one] && acted[other] ? 1 : 0;
  }
}

std::string Coverage::report(bool& complete) const {
  std::map<std::pair<std::string_view, std::string_view>, std::uint64_t> counts;
  for (const auto& [step, count] : steps_)
    counts[{step.first, step.second != nullptr ? step.second : ""}] += count;

  complete = true;
  std::string text = "transitions of the page table:\n";
  for (const auto [from, to] : transitions) {
    const std::uint64_t count = counts[{name_of(from), name_of(to)}];
    complete = complete && count != 0;
    text += fmt::format("{:12}  {} -> {}\n", count, name_of(from), name_of(to));
  }
  text += "other steps:\n";
  for (const auto& [step, count] : counts) {
    if (step.second.empty()) text += fmt::format("{:12}  {}\n", count, step.first);
  }
  text += "seeds in which both of two counters moved:\n";
  for (std::size_t one = 0; one < optimisations.size(); ++one) {
    text += fmt::format("{:>20}", optimisations[one]);
    for (std::size_t other = 0; other <= one; ++other) {
      complete = complete && seeds_with_both_[one][other] != 0;
      text += fmt::format("{:8}", seeds_with_both_[one][other]);
    }
    text += '\n';
  }
  return text;
}

}  // namespace edgedsm::simulated

// The DSM's counters, by name.
#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <vector>

#include "edgedsm/policy.hpp"

namespace edgedsm {

class CounterTable final : public Counters {
 public:
  static constexpr std::size_t capacity = 128;
  using Values = std::array<std::uint64_t, capacity>;

  Counter& named(std::string_view name) override {
    std::size_t at = 0;
    while (at < names_.size() && names_[at] != name) ++at;
    if (at == capacity) throw std::length_error("a protocol may bring the counters to 128 at most");
    if (at == names_.size()) names_.emplace_back(name);
    return counters_[at];
  }

  const std::vector<std::string>& names() const { return names_; }
  Values values() const {
    Values values{};
    for (std::size_t at = 0; at < names_.size(); ++at) values[at] = counters_[at].value();
    return values;
  }

 private:
  std::vector<std::string> names_;
  std::array<Counter, capacity> counters_;
};

}  // namespace edgedsm

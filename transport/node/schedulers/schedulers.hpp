// The schedulers that the `scheduler` setting names.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/scheduler.hpp"

namespace multiedge {

/// What is known of a link's speed.
struct LinkSpeed {
  static constexpr std::size_t first_sample_bytes = 64;

  double weight = 1;
  /// Entry i: the seconds that `first_sample_bytes << i` took. Empty until the link is sampled.
  std::vector<double> seconds;
};

/// `name` is a value of the `scheduler` setting.
std::unique_ptr<Scheduler> make_scheduler(std::string_view name, std::span<const LinkSpeed> links);

std::unique_ptr<Scheduler> make_round_robin(std::span<const LinkSpeed> links);
std::unique_ptr<Scheduler> make_weighted_round_robin(std::span<const LinkSpeed> links);
std::unique_ptr<Scheduler> make_weighted_dynamic(std::span<const LinkSpeed> links);
std::unique_ptr<Scheduler> make_sampled(std::span<const LinkSpeed> links);

}  // namespace multiedge

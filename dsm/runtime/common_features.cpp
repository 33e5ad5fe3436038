#include "runtime/common_features.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "base/failure.hpp"
#include "linux/start/processor.hpp"
#include "linux/start/restart.hpp"

namespace edgedsm {
namespace {

std::vector<Features> exchange_features(multiedge::Job& job, const Features& own) {
  std::vector<Features> all;
  for (const std::string& text : job.exchange(fmt::format("{}", fmt::join(own, " ")))) {
    std::istringstream words(text);
    all.emplace_back(std::istream_iterator<std::string>(words),
                     std::istream_iterator<std::string>());
  }
  return all;
}

/// Of node 0 and the first node that differs from it. Empty if none does.
std::string describe_difference(const std::vector<Features>& all) {
  for (std::size_t node = 1; node < all.size(); ++node) {
    for (const auto& [lesser, greater] : {std::array<std::size_t, 2>{node, 0}, {0, node}}) {
      std::vector<std::string> lacking;
      std::ranges::set_difference(all[greater], all[lesser], std::back_inserter(lacking));
      if (lacking.empty()) continue;
      return fmt::format("the processor of node {} lacks {}, which that of node {} has", lesser,
                         fmt::join(lacking, ", "), greater);
    }
  }
  return {};
}

}  // namespace

std::string keep_to_common_features(multiedge::Job& job, char** argv) {
  const bool restarted = take_back_tunable();
  if (job.nodes() == 1) return {};
  const std::vector<Features> used = exchange_features(job, features_of_c_library());
  const std::string difference = describe_difference(used);
  if (difference.empty())
    return describe_difference(exchange_features(job, features_of_processor()));

  Features common = used.front();
  std::erase_if(common, [&](const std::string& name) {
    return !std::ranges::all_of(used, [&](const Features& each) { return each.contains(name); });
  });
  const std::string tunable = tunable_for_only(common);
  if (restarted || tunable.empty()) {
    fail_with("{}, and the C library cannot be kept from using that; choose hosts that are alike",
              difference);
  }
  if (job.self() == NodeId{0}) say("{}, so the C library uses only what all have", difference);
  job.leave_for_restart();
  restart_with_tunable(argv, tunable);
}

}  // namespace edgedsm

#include "virtual_time/floor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace edgedsm::command {
namespace {

using Reports = nlohmann::ordered_json;
using multiedge::virtual_time::Plan;

/// Zero if the report has no number there.
double number_at(const Reports& report, const std::string& path) {
  const Reports::json_pointer pointer(path);
  return report.contains(pointer) && report[pointer].is_number() ? report[pointer].get<double>()
                                                                 : 0;
}

double sum_over(const Reports& nodes, const auto& value) {
  double sum = 0;
  for (const Reports& node : nodes) sum += value(node);
  return sum;
}

/// All computing, spread evenly over the job's workers.
double least_for_work(const Reports& nodes, std::size_t workers_a_node) {
  const auto workers = [](const Reports& node) { return number_at(node, "/workers"); };
  const double computing = sum_over(
      nodes, [&](const Reports& node) { return workers(node) * number_at(node, "/time/compute"); });
  return computing /
         std::max(sum_over(nodes, workers), static_cast<double>(nodes.size() * workers_a_node));
}

/// The pages that one node fetched and used, at the full rate of all its links.
double least_for_data(const Plan& plan, const Reports& nodes, std::size_t page_bytes) {
  const auto rates = std::span(plan.bits_per_second).first(plan.links);
  if (rates.empty() || std::ranges::count(rates, 0U) != 0) return 0;
  double bytes_a_second = 0;
  for (const std::uint64_t rate : rates) bytes_a_second += static_cast<double>(rate) / 8;
  // Homes count the pages that they sent without bytes, so any node may have had them all.
  const double zeros =
      sum_over(nodes, [](const Reports& node) { return number_at(node, "/roi/dsm/zero_pages"); });
  double most_bytes = 0;
  for (const Reports& node : nodes) {
    const double used = number_at(node, "/roi/dsm/pages_fetched") -
                        number_at(node, "/roi/dsm/pages_unused_estimate") - zeros;
    most_bytes = std::max(most_bytes, used * static_cast<double>(page_bytes));
  }
  return std::max(most_bytes / bytes_a_second - std::chrono::duration<double>(plan.burst).count(),
                  0.0);
}

/// No node can leave a barrier of the whole job before a frame has come from the last to arrive.
double least_for_barriers(const Plan& plan, const Reports& nodes) {
  if (nodes.size() == 1) return 0;
  double barriers = HUGE_VAL;
  for (const Reports& node : nodes)
    barriers = std::min(barriers, number_at(node, "/roi/dsm/barrier_meetings"));
  // The first may have begun before the timed part, and the last may end after it.
  return std::max(barriers - 2, 0.0) * std::chrono::duration<double>(plan.lookahead()).count();
}

}  // namespace

double Floor::seconds() const { return std::max({work, data, synchronisation}); }

std::string Floor::row(double projected_seconds) const {
  if (seconds() == 0) return {};
  const char* const cause = seconds() == work ? "work" : seconds() == data ? "data" : "barriers";
  return fmt::format("  {:<14}{:.4g} s, or {:.1f}% of the projected time, set by its {}\n", "floor",
                     seconds(), 100 * seconds() / projected_seconds, cause);
}

std::optional<Floor> find_floor(const Plan& plan, const Reports& nodes, std::size_t workers_a_node,
                                std::size_t page_bytes) {
  const auto is_whole = [](const Reports& node) {
    return node.contains("time") && node.contains("roi_seconds") && node["roi_seconds"].is_number();
  };
  if (!std::all_of(nodes.begin(), nodes.end(), is_whole)) return std::nullopt;
  Floor floor{least_for_work(nodes, workers_a_node), least_for_data(plan, nodes, page_bytes),
              least_for_barriers(plan, nodes)};
  // Rounding can carry the accounts past the timed part, and a page that is counted in it may have
  // crossed the wire just before.
  for (double* bound : {&floor.work, &floor.data, &floor.synchronisation}) {
    *bound = std::min(*bound, number_at(nodes[0], "/roi_seconds"));
  }
  return floor;
}

}  // namespace edgedsm::command

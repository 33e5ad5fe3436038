#include "core/regions.hpp"

#include <map>
#include <nlohmann/json.hpp>

#include "core/core.hpp"
#include "runtime/runtime.hpp"
#include "stats/call_sites.hpp"
#include "stats/symbols.hpp"

namespace edgedsm::distribute {

/// One thread's sums for one region. Only that thread writes them.
struct RegionSums {
  const void* region;
  RegionSums* next_of_thread;
  RegionSums* next_of_node = nullptr;
  std::atomic<std::int64_t> times_led{0};
  std::atomic<std::int64_t> led_ns{0};
  std::array<std::atomic<std::int64_t>, account_count> ns{};
};

namespace {

constinit std::atomic<RegionSums*> sums_of_node{nullptr};
constinit thread_local std::array<RegionSums*, 61> sums_of_thread{};

RegionSums& own_sums(const void* region) {
  RegionSums*& first =
      sums_of_thread[reinterpret_cast<std::uintptr_t>(region) % sums_of_thread.size()];
  for (RegionSums* sums = first; sums != nullptr; sums = sums->next_of_thread) {
    if (sums->region == region) return *sums;
  }
  first = new RegionSums{region, first, sums_of_node};  // for as long as the process lives
  while (!sums_of_node.compare_exchange_weak(first->next_of_node, first)) {
  }
  return *first;
}

void increase(std::atomic<std::int64_t>& sum, std::int64_t by) {
  sum.store(sum.load(std::memory_order_relaxed) + by, std::memory_order_relaxed);
}

/// The totals as the thread's latest region began.
constinit thread_local Times times_at_start{};
/// A region within one that is being timed counts as a part of that one.
constinit thread_local bool is_timing = false;

}  // namespace

RegionTime::RegionTime(const void* region, int thread_number) : leads_(thread_number == 0) {
  if (this_worker == nullptr || region == nullptr || is_timing) return;
  is_timing = true;
  set_region_scope(
      {reinterpret_cast<std::uintptr_t>(region), reinterpret_cast<std::uintptr_t>(this)});
  sums_ = on_private_stack([region] {
    times_at_start = this_worker->time.totals(now_ns());
    return &own_sums(region);
  });
}

RegionTime::~RegionTime() {
  if (sums_ == nullptr) return;
  is_timing = false;
  set_region_scope({});
  on_private_stack([sums = sums_, leads = leads_] {
    const Times now = this_worker->time.totals(now_ns());
    for (std::size_t account = 0; account < account_count; ++account) {
      increase(sums->ns[account], now[account] - times_at_start[account]);
      if (leads) increase(sums->led_ns, now[account] - times_at_start[account]);
    }
    if (leads) increase(sums->times_led, 1);
  });
}

std::string report_regions() {
  using Json = nlohmann::ordered_json;
  std::map<const void*, std::vector<const RegionSums*>> by_region;
  for (const RegionSums* sums = sums_of_node; sums != nullptr; sums = sums->next_of_node) {
    by_region[sums->region].push_back(sums);
  }
  if (by_region.empty()) return "{}";
  // Every node has the same code at the same addresses, so one of them names it.
  std::optional<Symbols> symbols;
  try {
    if (this_node.number == 0) symbols.emplace(0);
  } catch (const std::runtime_error& error) {
    say("parallel regions are named by address: {}", error.what());
  }
  Json regions = Json::array();
  for (const auto& [region, threads] : by_region) {
    const auto sum = [&threads = threads](const auto& field) {
      std::int64_t total = 0;
      for (const RegionSums* sums : threads) total += std::invoke(field, *sums);
      return total;
    };
    const auto address = reinterpret_cast<std::uintptr_t>(region);
    Json& entry = regions.emplace_back();
    entry["address"] = address;
    if (symbols) entry["name"] = symbols->function_at(address);
    entry["runs"] = sum(&RegionSums::times_led);
    entry["seconds"] = sum(&RegionSums::led_ns) / 1e9;
    for (std::size_t account = 0; account < account_count; ++account) {
      entry["time"][account_names[account]] =
          sum([&](const RegionSums& sums) { return sums.ns[account].load(); }) / 1e9;
    }
  }
  return Json{{"regions", regions}}.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace edgedsm::distribute

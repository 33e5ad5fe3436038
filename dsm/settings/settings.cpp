#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

#include "dsm_settings.hpp"

namespace edgedsm {
namespace {

using multiedge::Setting;

std::vector<std::string_view> items(std::string_view list) {
  std::vector<std::string_view> found;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t comma = std::min(list.find(',', start), list.size());
    found.push_back(list.substr(start, comma - start));
    start = comma + 1;
  }
  return found;
}

void check_stages(std::string_view list) {
  if (list == "auto" || list == "none") return;
  constexpr std::array<std::string_view, 4> stages{"dw", "rf", "dd", "nil"};
  for (const std::string_view item : items(list)) {
    if (std::ranges::find(stages, item) == stages.end()) {
      throw std::invalid_argument("expected auto, none, or a list out of dw,rf,dd,nil");
    }
  }
}

Setting power_of_two(std::string name, std::int64_t& field, std::int64_t least, std::int64_t most,
                     std::string help) {
  return Setting::integer(std::move(name), field, least, most, std::move(help))
      .also([&field](std::string_view) {
        if (!std::has_single_bit(static_cast<std::uint64_t>(field))) {
          throw std::invalid_argument("expected a power of two");
        }
      });
}

}  // namespace

bool Settings::stage(std::string_view name, std::size_t nodes) const {
  if (stages != "auto") return std::ranges::count(items(stages), name) != 0;
  return protocol != "hlrc" && (name != "dw" || nodes <= static_cast<std::size_t>(eager_limit));
}

std::vector<Setting> Settings::settings() {
  constexpr std::int64_t kibi = 1024;
  constexpr std::int64_t tebi = kibi * kibi * kibi * kibi;
  return {
      Setting::choice("protocol", protocol, {"genima", "hlrc"}, "coherence protocol"),
      Setting::text("stages", stages,
                    "GeNIMA's stages to switch on, out of dw,rf,dd,nil; auto follows --protocol",
                    check_stages),
      Setting::choice("vm", vm, {"auto", "uffd", "mprotect"}, "page protection back end"),
      power_of_two("block", block, 4 * kibi, 64 * kibi, "bytes in a coherence block"),
      Setting::choice("homes", homes, {"first-touch", "cyclic", "node0"},
                      "home of a page that the program has not placed"),
      Setting::toggle("migrate", migrate, "at barriers, move a page's home to its only writer"),
      Setting::integer("read-ahead", read_ahead, 0, max_read_ahead,
                       "most 4 KiB pages that a sequential or strided fault opens; 0 for none"),
      Setting::toggle("history", history, "a fault also opens neighbours that were used before"),
      Setting::integer("keep-open", keep_open, 0, 100,
                       "releases that a rewritten page may stay writable without a change"),
      power_of_two("notice-log", notice_log, 16, kibi * kibi, "write notices kept for each writer"),
      Setting::integer("eager-limit", eager_limit, 0, max_nodes,
                       "most nodes for which --stages auto deposits notices eagerly"),
      Setting::integer("heap", heap, kibi * kibi, tebi, "most bytes of shared heap"),
      Setting::integer(
          "memory", memory, 0, 4 * tebi,
          "most bytes of shared memory that a node may touch; 0 for what its host has"),
  };
}

}  // namespace edgedsm

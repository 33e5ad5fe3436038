#include "lab/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>
#include <string_view>

#include "multiedge/types.hpp"

namespace edgedsm::command {
namespace {

using multiedge::Setting;

/// A set-up from the MultiEdge papers.
struct NamedNet {
  const char* name;
  const char* links;
  std::int64_t mtu;
  bool direct;
  const char* ordering;
};
constexpr std::array named_nets{
    NamedNet{"1L-1G", "1G", 1500, false, "relaxed"},
    NamedNet{"2L-1G", "1G,1G", 1500, false, "strict"},
    NamedNet{"2Lu-1G", "1G,1G", 1500, false, "relaxed"},
    NamedNet{"1L-10G", "10G", 9000, false, "relaxed"},
    NamedNet{"8x1", "8x1G", 9000, true, "relaxed"},
    NamedNet{"1x10", "10G", 9000, true, "relaxed"},
    NamedNet{"4x10", "4x10G", 9000, true, "relaxed"},
};

constexpr std::uint64_t megabit = 1'000'000;
constexpr std::int64_t ethernet_header_bytes = 14;

/// Takes a number off the front of `text`.
template <class Number>
bool take(std::string_view& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc();
}

bool take_mark(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(1);
  return true;
}

std::uint64_t parse_rate(std::string_view item) {
  if (item == "max") return LabPlan::unshaped;
  std::string_view unit = item;
  double rate = 0;
  if (!take(unit, rate)) rate = 0;
  rate *= unit == "G" || unit == "g" ? 1e9 : unit == "M" || unit == "m" ? 1e6 : 0;
  if (!(rate >= 1e6 && rate <= 400e9)) {
    throw std::invalid_argument(
        fmt::format("'{}' is no rate: expected bits a second from 1M to 400G, or max", item));
  }
  return static_cast<std::uint64_t>(std::llround(rate));
}

std::vector<std::uint64_t> parse_rates(std::string_view list) {
  std::vector<std::uint64_t> rates;
  for (std::string_view item : multiedge::comma_separated(list)) {
    std::size_t count = 0;
    if (std::string_view rest = item; take(rest, count) && count > 0 && take_mark(rest, 'x')) {
      item = rest;
    } else {
      count = 1;
    }
    if (count > multiedge::max_links - rates.size()) {
      throw std::invalid_argument(fmt::format("at most {} links", multiedge::max_links));
    }
    rates.insert(rates.end(), count, parse_rate(item));
  }
  return rates;
}

std::vector<Cut> parse_cuts(std::string_view list) {
  std::vector<Cut> cuts;
  if (list.empty()) return cuts;
  for (std::string_view item : multiedge::comma_separated(list)) {
    Cut& cut = cuts.emplace_back();
    if (!take(item, cut.link) || !take_mark(item, '@') || !take(item, cut.from) ||
        (take_mark(item, '-') && !take(item, cut.to)) || !item.empty() ||
        !(cut.from >= 0 && cut.from < cut.to)) {
      throw std::invalid_argument(
          "expected LINK@FROM or LINK@FROM-TO, in seconds and with FROM before TO, as in 1@0.5-2");
    }
  }
  return cuts;
}

std::chrono::nanoseconds parse_delay(std::string_view text) {
  if (text.empty()) return {};
  double number = 0;
  if (!take(text, number) || !std::isfinite(number)) {
    throw std::invalid_argument("expected a number and a unit, as in 30us or 2ms");
  }
  if (number < 0) throw std::invalid_argument("a delay cannot be negative");
  constexpr std::array<std::pair<std::string_view, double>, 5> units{
      {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}}};
  const auto* unit = std::ranges::find(units, text, &std::pair<std::string_view, double>::first);
  if (unit == units.end()) {
    throw std::invalid_argument("a delay needs a unit, which is ns, us, ms or s, as in 30us");
  }
  if (number * unit->second > 1e9) throw std::invalid_argument("the longest delay is 1s");
  return std::chrono::nanoseconds(std::llround(number * unit->second));
}

std::string weights_of(const std::vector<std::uint64_t>& rates) {
  // An unshaped link counts as what veth claims, and never as slower than a shaped one.
  const std::uint64_t fastest = std::max(10'000 * megabit, std::ranges::max(rates));
  std::string weights;
  for (const std::uint64_t rate : rates) {
    weights += fmt::format("{}{}", weights.empty() ? "" : ",",
                           (rate == LabPlan::unshaped ? fastest : rate) / megabit);
  }
  return weights;
}

void require(bool holds, const std::string& complaint) {
  if (!holds) throw std::invalid_argument(complaint);
}

}  // namespace

std::vector<Setting> LabPlan::settings() {
  std::vector<std::string> net_names;
  net_names.reserve(named_nets.size());
  for (const NamedNet& named : named_nets) net_names.emplace_back(named.name);
  constexpr std::int64_t most_buffer = std::int64_t{1} << 30;
  return {
      Setting::choice(
          "lab", lab, {"auto", "namespaces", "loopback"},
          "how the cluster on this machine is made: with a network namespace for each node, or "
          "with UDP on loopback; auto takes namespaces where they are allowed"),
      Setting::choice("net", net, net_names, "a network from the MultiEdge papers"),
      Setting::text("links", links, "a rate for each link, as in 10G,500M,max or 8x1G",
                    [](std::string_view text) { parse_rates(text); }),
      Setting::integer("mtu", mtu, 576, 65535, "bytes in a frame, after its Ethernet header"),
      Setting::toggle("direct", direct, "connect two nodes directly, with no switch"),
      Setting::toggle("offload", offload,
                      "let the interfaces pass a large packet of several frames or TCP segments in "
                      "one piece; with off, the kernel cuts it into frames"),
      Setting::text("delay", delay, "one-way delay between two nodes, as in 30us or 2ms",
                    [](std::string_view text) { parse_delay(text); }),
      Setting::real("loss", loss, 0, 1, "fraction of frames that the network drops"),
      Setting::integer("seed", seed, 0, UINT32_MAX,
                       "the seed of the random choice of frames that --loss drops"),
      Setting::text("cut", cut,
                    "LINK@FROM[-TO],...: the link carries nothing between those seconds",
                    [](std::string_view text) { parse_cuts(text); }),
      Setting::integer("switch-buffer", switch_buffer, 1024, most_buffer,
                       "bytes that a switch port can queue, on a link with a limited rate"),
      Setting::integer("host-buffer", host_buffer, 1024, most_buffer,
                       "bytes that a node's interface can queue, on a link with a limited rate"),
  };
}

void LabPlan::resolve(std::size_t nodes, const std::set<std::string>& given,
                      multiedge::Config& transport) {
  for (const NamedNet& named : named_nets) {
    if (net != named.name) continue;
    require(!given.contains("links"), "--net and --links both name the links; give one of them");
    links = named.links;
    if (!given.contains("mtu")) mtu = named.mtu;
    if (!given.contains("direct")) direct = named.direct;
    if (!given.contains("ordering")) transport.ordering = named.ordering;
    // The papers sent single frames.
    if (!given.contains("runs")) transport.runs = "off";
  }
  require(!direct || nodes == 2,
          fmt::format("{} joins 2 nodes back to back, not {}; --direct=off puts a switch between "
                      "them",
                      given.contains("direct") ? "--direct" : "--net " + net, nodes));
  require(!direct || !given.contains("switch-buffer"),
          "--switch-buffer: nodes that are back to back have no switch");
  require(!direct || transport.link_type != "pcap" || (loss == 0 && cut.empty()),
          "--link-type pcap sees frames before a node can drop them, so --loss and --cut need a "
          "switch: --direct=off");

  const std::size_t count = rates().size();
  for (const Cut& one : cuts()) {
    require(one.link < count, fmt::format("--cut '{}': there is no link {}; the links are 0 to {}",
                                          cut, one.link, count - 1));
  }
  for (const auto& [name, bytes] :
       {std::pair{"switch-buffer", switch_buffer}, {"host-buffer", host_buffer}}) {
    require(!given.contains(name) || shaped(),
            fmt::format("--{}: only a shaped link queues frames; give --links or --net", name));
    require(
        bytes >= mtu + ethernet_header_bytes,
        fmt::format("--{} {}: one frame takes {} bytes", name, bytes, mtu + ethernet_header_bytes));
  }
  if (transport.weights.empty()) {
    if (shaped()) transport.weights = weights_of(rates());
  } else {
    require(multiedge::comma_separated(transport.weights).size() == count,
            fmt::format("--weights '{}': expected one for each of the {} links", transport.weights,
                        count));
  }
}

std::vector<std::uint64_t> LabPlan::rates() const { return parse_rates(links); }

std::vector<Cut> LabPlan::cuts() const { return parse_cuts(cut); }

std::chrono::nanoseconds LabPlan::one_way_delay() const { return parse_delay(delay); }

bool LabPlan::shaped() const { return std::ranges::max(rates()) != unshaped; }

bool LabPlan::cuts_runs() const {
  return !offload || loss > 0 || one_way_delay().count() != 0 ||
         switch_buffer < ample_switch_buffer;
}

bool LabPlan::is_too_narrow_for_runs() const {
  // A shaper's burst is a millisecond's worth, which at 600 Mbit/s is a run with its headers.
  const auto is_slow = [](std::uint64_t rate) { return rate != unshaped && rate < 600 * megabit; };
  return std::ranges::any_of(rates(), is_slow) || host_buffer < 128 * 1024;
}

std::string LabPlan::beyond_loopback(const std::set<std::string>& given) const {
  if (!net.empty()) return "--net " + net;
  if (shaped()) return "--links " + links;
  if (given.contains("mtu")) return "--mtu";
  if (direct) return "--direct";
  if (!offload) return "--offload=off";
  if (one_way_delay().count() != 0) return "--delay";
  if (loss > 0) return "--loss";
  if (!cut.empty()) return "--cut";
  return {};
}

}  // namespace edgedsm::command

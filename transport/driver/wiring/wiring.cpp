#include "driver/wiring/wiring.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace multiedge {
namespace {

using End = Wiring::End;

/// Puts one node's NICs on the rails that the nodes before it have formed.
class Matching {
 public:
  Matching(const Wiring& wiring, const Wiring::Rails& rails, bool allows_detours)
      : wiring_(wiring),
        rails_(rails),
        allows_detours_(allows_detours),
        node_(rails.nics.size()),
        rail_of_(wiring.nics_each()) {}

  /// The first rail that no NIC can be found for.
  std::optional<std::size_t> solve() {
    for (std::size_t rail = 0; rail < rail_of_.size(); ++rail) {
      std::vector<bool> tried(rail_of_.size());
      if (!place(rail, tried)) return rail;
    }
    return std::nullopt;
  }

  std::vector<std::size_t> nic_of_each_rail() const {
    std::vector<std::size_t> nics(rail_of_.size());
    for (std::size_t nic = 0; nic < nics.size(); ++nic) nics[*rail_of_[nic]] = nic;
    return nics;
  }

  std::string explain(std::size_t rail) const {
    std::string facts;
    for (std::size_t nic = 0; nic < rail_of_.size(); ++nic) {
      const std::optional<End> missed = unreached(rail, nic);
      facts += fmt::format("{}{} {}", nic == 0 ? "" : "; ", wiring_.nic({node_, nic}).name,
                           rail_of_[nic] ? "serves another link"
                           : missed      ? "does not reach " + wiring_.name(*missed)
                                         : "is in another subnet");
    }
    return fmt::format("host {} has no interface for link {}, which {} is on: {}",
                       wiring_.nodes[node_].host, rail, wiring_.name({0, rail}), facts);
  }

 private:
  std::optional<End> unreached(std::size_t rail, std::size_t nic) const {
    for (std::size_t other = 0; other < node_; ++other) {
      const End end{other, rails_.nics[other][rail]};
      if (wiring_.carries({node_, nic}, end) == 0) return end;
      const bool strays = wiring_.strays({node_, nic}, end) || wiring_.strays(end, {node_, nic});
      if (strays && !allows_detours_) return end;
    }
    return std::nullopt;
  }

  /// Linux answers for any of its addresses on any NIC, so a UDP probe that arrives does not show
  /// which cable it took.
  bool fits(std::size_t rail, std::size_t nic) const {
    const auto& own = wiring_.nodes[node_].nics;
    const std::uint64_t subnet = wiring_.nic({0, rail}).subnet;
    const bool has_subnet = std::ranges::count(own, subnet, &Wiring::Nic::subnet) != 0;
    return (!has_subnet || own[nic].subnet == subnet) && !unreached(rail, nic);
  }

  /// Takes a free NIC if one fits, or else takes one from a rail that another NIC can serve.
  bool place(std::size_t rail, std::vector<bool>& tried) {
    for (const bool taken : {false, true}) {
      for (std::size_t step = 0; step < rail_of_.size(); ++step) {
        const std::size_t nic = (rail + step) % rail_of_.size();
        if (rail_of_[nic].has_value() != taken || tried[nic] || !fits(rail, nic)) continue;
        tried[nic] = true;
        if (taken && !place(*rail_of_[nic], tried)) continue;
        rail_of_[nic] = rail;
        return true;
      }
    }
    return false;
  }

  const Wiring& wiring_;
  const Wiring::Rails& rails_;
  bool allows_detours_;
  std::size_t node_;
  std::vector<std::optional<std::size_t>> rail_of_;
};

void add_path(const Wiring& wiring, End from, End to, Wiring::Rails& rails) {
  rails.frame_bytes = std::min(rails.frame_bytes, wiring.heard(from, to));
  if (!wiring.strays(from, to) || !rails.detour.empty()) return;
  rails.detour = fmt::format(
      "frames for {} arrive on another of its NICs, since Linux answers ARP on any of them",
      wiring.name(to));
}

Wiring::Rails form_rails(const Wiring& wiring, bool allows_detours) {
  Wiring::Rails rails{.frame_bytes = SIZE_MAX};
  for (std::size_t node = 0; node < wiring.nodes.size(); ++node) {
    Matching matching(wiring, rails, allows_detours);
    if (const auto rail = matching.solve()) {
      rails.problem = matching.explain(*rail) +
                      ". Check cables, VLANs, firewalls and rp_filter, or leave that link out of "
                      "--nics; between routed networks only --link-type udp gets through";
      break;
    }
    rails.nics.push_back(matching.nic_of_each_rail());
    for (std::size_t rail = 0; rail < wiring.nics_each(); ++rail) {
      for (std::size_t earlier = 0; earlier < node; ++earlier) {
        const End one{earlier, rails.nics[earlier][rail]};
        const End other{node, rails.nics[node][rail]};
        add_path(wiring, one, other, rails);
        add_path(wiring, other, one, rails);
      }
    }
  }
  return rails;
}

}  // namespace

std::size_t Wiring::carries(End one, End other) const {
  return std::min(heard(one, other), heard(other, one));
}

std::size_t Wiring::least_frame_bytes() const {
  std::size_t least = SIZE_MAX;
  for (const Node& node : nodes) {
    for (const Nic& one : node.nics) least = std::min(least, one.frame_bytes);
  }
  return least;
}

std::string Wiring::name(End end) const {
  return fmt::format("{} of host {}", nic(end).name, nodes[end.node].host);
}

Wiring::Rails Wiring::rails() const {
  Rails direct = form_rails(*this, false);
  return direct.problem.empty() ? direct : form_rails(*this, true);
}

}  // namespace multiedge

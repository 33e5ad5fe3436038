// One pass of a node's work over all its links. Real threads and the simulator both run it.
#pragma once

#include <algorithm>

#include <memory>
#include <vector>

#include "link/port.hpp"

namespace multiedge {

class Pump {
 public:
  Pump(Node& node, Context& context, const Clock& clock, std::span<Link* const> links);

  struct Outcome {
    bool received = false;
    bool sent = false;
    bool changed = false;  ///< an operation may have been performed or completed
  };
  /// Receives a batch from each of `inlets`, performs local operations and runs the timers. The
  /// links' first inlets have the links' own numbers, and their further ones follow, round by
  /// round.
  Outcome take_in(Time now, LinkMask inlets, bool patient);
  /// Moves the frames that may go to their outboxes.
  void fill_outboxes() {
    if (node_.has_frames()) node_.transmit(clock_.now());
  }
  /// Sends until the outboxes of `links` are empty or blocked. Returns whether any frame left.
  bool send(LinkMask links);
  bool has_backlog() const {
    return std::ranges::any_of(ports_, [](const auto& port) { return port->backlog() != 0; });
  }
  Time deadline() const;

  std::size_t links() const { return ports_.size(); }
  LinkMask all_links() const { return first_links(links()); }
  std::size_t inlets() const { return inlets_.size(); }
  LinkMask all_inlets() const { return first_links(inlets()); }
  std::size_t link_of(std::size_t inlet) const { return inlets_[inlet].link; }
  std::span<const int> descriptors_of(std::size_t inlet) const {
    return port(link_of(inlet)).inlet(inlets_[inlet].number).descriptors();
  }
  /// Takes a batch from each inlet, and does nothing else. Returns whether there were any frames.
  /// On a node with many receivers it takes one batch only, from the inlets in turn.
  bool receive(Time now, LinkMask inlets, bool patient);
  Port& port(std::size_t link) const { return *ports_[link]; }
  /// The counters of the node and its links.
  Statistics statistics() const;

 private:
  struct Place {
    std::size_t link;
    std::size_t number;  ///< among that link's inlets
  };

  Node& node_;
  const Tuning& tuning_;
  const Clock& clock_;
  std::vector<std::unique_ptr<Port>> ports_;
  std::vector<Place> inlets_;
  /// Whose turn it is in each receive thread's set of inlets, by the first of the set.
  std::array<std::atomic<std::uint8_t>, max_links> next_inlets_{};
};

}  // namespace multiedge

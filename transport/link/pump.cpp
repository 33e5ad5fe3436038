#include "link/pump.hpp"

#include "core/invariant.hpp"

namespace multiedge {

static_assert(std::numeric_limits<LinkMask>::digits == max_links);

Pump::Pump(Node& node, Context& context, const Clock& clock, std::span<Link* const> links)
    : node_(node), tuning_(context.tuning), clock_(clock) {
  for (Link* link : links) {
    ports_.push_back(std::make_unique<Port>(node, context, clock, ports_.size(), *link));
  }
  for (std::size_t number = 0; number < max_links; ++number) {
    for (std::size_t link = 0; link < ports_.size(); ++link) {
      if (number < ports_[link]->inlets()) inlets_.push_back({link, number});
    }
  }
  invariant(inlets_.size() <= max_links, "a mask has a bit for each inlet");
}

bool Pump::receive(Time now, LinkMask inlets, bool patient) {
  if (inlets == 0) return false;
  std::atomic<std::uint8_t>& next_inlet = next_inlets_[std::countr_zero(inlets)];
  const std::size_t first = next_inlet.load(std::memory_order_relaxed);
  bool received = false;
  for (inlets = std::rotr(inlets, static_cast<int>(first)); inlets != 0; inlets &= inlets - 1) {
    const std::size_t inlet = (first + std::countr_zero(inlets)) % max_links;
    received |= ports_[inlets_[inlet].link]->receive(inlets_[inlet].number, now, patient);
    // The other inlets are left to the other threads, and this one gets back to its own work.
    if (received && tuning_.has_many_receivers) {
      next_inlet.store((inlet + 1) % max_links, std::memory_order_relaxed);
      break;
    }
  }
  return received;
}

Pump::Outcome Pump::take_in(Time now, LinkMask inlets, bool patient) {
  const bool timers_due = now >= deadline();
  Outcome outcome{.received = receive(now, inlets, patient)};
  // A dead link never wakes the thread that serves it, so this thread records that it is empty. The
  // peer needs to hear that before it gives the link up.
  for (LinkMask others = all_inlets() & ~inlets; others != 0; others &= others - 1) {
    const Place place = inlets_[static_cast<std::size_t>(std::countr_zero(others))];
    if (outcome.received || timers_due) ports_[place.link]->glance(place.number, now);
  }
  outcome.changed = node_.perform_local(patient) || outcome.received;
  if (timers_due) {
    for (const auto& port : ports_) port->run_timer(now);
    outcome.changed |= node_.run_timers(now, patient);
  }
  return outcome;
}

bool Pump::send(LinkMask links) {
  bool any = false;
  // A batch on each link in turn, so that none idles while another is fed.
  for (bool sent = true; sent; any |= sent) {
    sent = false;
    for (LinkMask round = links; round != 0; round &= round - 1) {
      sent |= ports_[static_cast<std::size_t>(std::countr_zero(round))]->send();
    }
  }
  return any;
}

Time Pump::deadline() const {
  Time earliest = node_.deadline();
  for (const auto& port : ports_) earliest = std::min(earliest, port->deadline());
  return earliest;
}

Statistics Pump::statistics() const {
  Statistics statistics;
  node_.count(statistics);
  for (const auto& port : ports_) {
    const LinkCounters& link = statistics.links[statistics.link_count++] = port->counters();
    statistics.network.wire_bytes += link.tx_bytes;
  }
  return statistics;
}

}  // namespace multiedge

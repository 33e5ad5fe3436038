#include "virtual/wire.hpp"

#include <algorithm>

#include "link/run_headers.hpp"

namespace multiedge::virtual_time {

/// Slots are numbered from one, so that a port of zeros is empty.
struct Wire::Port {
  Counters counters;
  Time last_offer;
  Time uplink_free_at;
  Time downlink_free_at;
  std::uint64_t accepted;
  std::uint32_t coming_count;
  /// The list of frames that have crossed the switch, in the order of their arrival.
  Slot first_crossed;
  Slot last_crossed;
  /// The list of free slots, the last freed first, and how many have ever been used.
  Slot first_free;
  Slot used;
};

struct Wire::Passage {
  /// When it reaches the switch port and, once it has crossed, the node.
  Time at;
  std::uint64_t number;
  Origin origin;
  std::uint16_t bytes;  ///< after the Ethernet header
  bool is_in_run;
  Slot next;
};

namespace {

/// Windows keep the data on its way to a node within its ring. The rest is for reports and probes.
std::size_t slots_of(const Plan& plan) { return plan.ring_frames + 64 * plan.nodes + 1; }

std::size_t header_bytes(bool is_in_run) { return is_in_run ? ip_and_udp_bytes : 0; }

std::size_t whole_lines(std::size_t bytes) { return (bytes + 63) / 64 * 64; }

/// From 0 to 1, by SplitMix64's mixing function.
double fraction_from(std::uint64_t value) {
  value *= 0x9E3779B97F4A7C15;
  value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
  value = (value ^ value >> 27) * 0x94D049BB133111EB;
  return static_cast<double>((value ^ value >> 31) >> 11) * 0x1p-53;
}

auto comes_later(const auto* passages) {
  return [passages](Wire::Slot one, Wire::Slot other) {
    return std::pair(passages[one].at, passages[one].number) >
           std::pair(passages[other].at, passages[other].number);
  };
}

}  // namespace

std::size_t Wire::port_bytes(const Plan& plan) {
  return whole_lines(sizeof(Port) + slots_of(plan) * (sizeof(Passage) + sizeof(Slot))) +
         slots_of(plan) * whole_lines(plan.frame_bytes);
}

Wire::Wire(const Board& board, std::size_t node, std::size_t link)
    : board_(board),
      plan_(board.plan()),
      node_(node),
      link_(link),
      slots_(slots_of(plan_)),
      port_(*reinterpret_cast<Port*>(board.port_memory(node, link))),
      passages_(reinterpret_cast<Passage*>(&port_ + 1)),
      coming_(reinterpret_cast<Slot*>(passages_ + slots_)),
      frames_(board.port_memory(node, link) + port_bytes(plan_) -
              slots_ * whole_lines(plan_.frame_bytes)) {}

const Wire::Counters& Wire::counters() const { return port_.counters; }

OutputQueue Wire::uplink() const {
  return {static_cast<double>(plan_.bits_per_second[link_]), plan_.host_buffer_bytes, plan_.burst};
}

OutputQueue Wire::downlink() const {
  return {static_cast<double>(plan_.bits_per_second[link_]), plan_.switch_buffer_bytes,
          plan_.burst};
}

bool Wire::has_room(Time now) const { return uplink().has_room(port_.uplink_free_at, now); }

bool Wire::is_lost(Time at) {
  const auto stops_it = [&](const Plan::Cut& cut) {
    return cut.link == link_ && cut.from <= at - plan_.start && at - plan_.start < cut.to;
  };
  const std::uint64_t stream = (plan_.seed * max_nodes + node_) * max_links + link_;
  return std::ranges::any_of(std::span(plan_.cuts).first(plan_.cut_count), stops_it) ||
         fraction_from(stream * 0xD1342543DE82EF95 + port_.counters.tx_frames) < plan_.loss;
}

void Wire::send(const Link::Frame& frame, bool is_in_run, Origin origin) {
  const std::size_t bytes = header_bytes(is_in_run) + frame.bytes();
  ++port_.counters.tx_frames;
  port_.counters.tx_bytes += ethernet_header_bytes + bytes;
  // A thread whose clock is a little behind another's must not let its frames overtake.
  const Time offered = port_.last_offer = std::max(port_.last_offer, origin.at);
  const Time left = uplink().pass(port_.uplink_free_at, offered, bytes);
  if (is_lost(left)) return;
  for_each_receiver(plan_, node_, frame.to, [&](std::size_t node) {
    Wire(board_, node, link_).accept(frame, is_in_run, left + plan_.delay, origin);
  });
}

void Wire::accept(const Link::Frame& frame, bool is_in_run, Time at, Origin origin) {
  Slot slot = port_.first_free;
  if (slot != 0) {
    port_.first_free = passages_[slot].next;
  } else if (port_.used + 1 < slots_) {
    slot = ++port_.used;
  } else {
    ++port_.counters.ring_drops;
    return;
  }
  flatten(frames_ + slot * whole_lines(plan_.frame_bytes), {}, frame);
  const auto bytes = static_cast<std::uint16_t>(header_bytes(is_in_run) + frame.bytes());
  passages_[slot] = {at, port_.accepted++, origin, bytes, is_in_run, 0};
  coming_[port_.coming_count++] = slot;
  std::push_heap(coming_, coming_ + port_.coming_count, comes_later(passages_));
  announce();
}

void Wire::cross_switch(Time now) {
  const OutputQueue queue = downlink();
  while (port_.coming_count != 0 && passages_[coming_[0]].at <= now) {
    std::pop_heap(coming_, coming_ + port_.coming_count, comes_later(passages_));
    const Slot slot = coming_[--port_.coming_count];
    Passage& passage = passages_[slot];
    if (!plan_.direct && queue.bits_per_second != 0) {
      if (!queue.admits(port_.downlink_free_at, passage.at, passage.bytes,
                        fraction_from(passage.number))) {
        ++port_.counters.switch_drops;
        release(slot);
        continue;
      }
      passage.at = queue.pass(port_.downlink_free_at, passage.at, passage.bytes);
    }
    (port_.first_crossed == 0 ? port_.first_crossed : passages_[port_.last_crossed].next) = slot;
    port_.last_crossed = slot;
  }
}

void Wire::announce() {
  Source& source = board_.node(node_).sources[link_];
  const bool crossed = port_.first_crossed != 0;
  if (!crossed && port_.coming_count == 0) {
    source.ready_at = never;
    return;
  }
  const Passage& next = passages_[crossed ? port_.first_crossed : coming_[0]];
  Time free_at = port_.downlink_free_at;
  source.ready_at =
      crossed || plan_.direct ? next.at : downlink().pass(free_at, next.at, next.bytes);
  source.origin = {next.origin.thread, next.origin.at, source.ready_at - next.origin.at};
}

std::optional<Wire::Arrived> Wire::take(Time now) {
  cross_switch(now);
  const Slot slot = port_.first_crossed;
  std::optional<Arrived> arrived;
  if (slot != 0 && passages_[slot].at <= now) {
    port_.first_crossed = passages_[slot].next;
    ++port_.counters.rx_frames;
    port_.counters.rx_bytes += ethernet_header_bytes + passages_[slot].bytes;
    const bool is_in_run = passages_[slot].is_in_run;
    arrived = {slot,
               {frames_ + slot * whole_lines(plan_.frame_bytes),
                passages_[slot].bytes - header_bytes(is_in_run)},
               is_in_run};
  }
  announce();
  return arrived;
}

void Wire::release(Slot slot) { passages_[slot].next = std::exchange(port_.first_free, slot); }

}  // namespace multiedge::virtual_time

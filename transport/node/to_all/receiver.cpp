#include "node/to_all/receiver.hpp"

#include <algorithm>

#include "node/stores.hpp"

namespace multiedge {

ToAllReceiver::ToAllReceiver(const Context& context, const Services& services, Peers& peers)
    : context_(context), services_(services), peers_(peers), writers_(peers.size()) {}

ToAllReceiver::~ToAllReceiver() {
  for (Writer* known : writers_) {
    if (known != nullptr) context_.pool.destroy(known);
  }
}

ToAllReceiver::Writer& ToAllReceiver::writer(NodeId node) {
  return context_.pool.find_or_make(writers_[index(node)],
                                    Sequence::first(peers_.terms(node).first_part));
}

void ToAllReceiver::on_part(RemoteAddress target, ConstBytes payload, Way way) {
  const auto head = wire::load<wire::PartHead>(payload.data());
  const ConstBytes bytes = payload.subspan(sizeof head);
  const NodeId origin = node_id(head.origin);
  if (index(origin) >= peers_.size() || origin == peers_.self()) return;
  Writer& from = writer(origin);
  const std::lock_guard lock(from.mutex);
  from.has_heard_multicast |= way == Way::multicast;
  // A part that has been repaired may still come by multicast, after its memory has been used
  // again.
  const Sequence number = from.base.nearest(head.number);
  if (number - from.base >= wire::max_window_parts || from.arrived[slot(number)]) return;

  if ((head.marks & wire::PartHead::relayed) != 0) relay(target, head, bytes);
  const auto memory = services_.regions.writable(target, bytes.size());
  if (memory) store(memory->data(), bytes);
  const bool lacks_handler = (head.marks & wire::PartHead::notifies) != 0 && !services_.notified;
  const Status status = !memory         ? Status::bad_address
                        : lacks_handler ? Status::no_handler
                                        : Status::ok;
  // Only the last part notifies, and that ends where its write does.
  const RemoteAddress start{target.region, target.offset + bytes.size() - head.write_bytes};
  from.arrivals[slot(number)] = {start, head.write_bytes, head.marks, status};
  from.arrived[slot(number)] = true;
  retire(origin, from);
}

void ToAllReceiver::relay(RemoteAddress target, const wire::PartHead& head, ConstBytes bytes) {
  // Counted from the writer, node p passes parts to nodes 2p and 2p + 1.
  const std::size_t nodes = peers_.size();
  const std::size_t place = (index(peers_.self()) + nodes - head.origin) % nodes;
  for (const std::size_t child : {2 * place, 2 * place + 1}) {
    if (child >= nodes) return;
    peers_.tell(node_id((child + head.origin) % nodes), wire::Verb::part, target,
                wire::bytes_of(head), bytes);
    ++relayed_parts_;
  }
}

void ToAllReceiver::retire(NodeId origin, Writer& from) {
  while (from.arrived[slot(from.base)]) {
    const Arrival& arrival = from.arrivals[slot(from.base)];
    from.arrived[slot(from.base)] = false;
    ++from.base;
    if (from.status == Status::ok) from.status = arrival.status;
    if ((arrival.marks & wire::PartHead::notifies) != 0 && from.status == Status::ok) {
      // By way of this node's own connection, since no callback may run under the writer's mutex.
      const wire::PartsNotify notify{arrival.write_bytes, index(origin)};
      peers_.tell(peers_.self(), wire::Verb::parts_notify, arrival.write_target,
                  wire::bytes_of(notify));
    }
    if ((arrival.marks & wire::PartHead::asks) == 0) continue;
    report(origin, from, wire::PartsReport::Finding::none, from.status);
    if ((arrival.marks & wire::PartHead::ends_write) != 0) from.status = Status::ok;
  }
}

void ToAllReceiver::on_query(NodeId origin, std::uint32_t end, Time now) {
  using Finding = wire::PartsReport::Finding;
  Writer& from = writer(origin);
  const std::lock_guard lock(from.mutex);
  const Sequence sent_end = from.base.nearest(end);
  if (from.doubted_end <= from.base) {
    from.doubted_end = sent_end;
    from.doubted_at = now;
  }
  // The query may have overtaken parts that wait in another ring.
  const bool is_drained = std::ranges::all_of(
      context_.rails, [&](const Rail& rail) { return rail.drained_at.load() > from.doubted_at; });
  const Finding finding = from.doubted_end <= from.base ? Finding::none
                          : is_drained                  ? Finding::lost
                                                        : Finding::undecided;
  report(origin, from, finding, Status::ok);
}

void ToAllReceiver::report(NodeId origin, const Writer& from, wire::PartsReport::Finding finding,
                           Status status) {
  wire::PartsReport told{from.base.low(), from.doubted_end.low(), finding,
                         static_cast<std::uint8_t>(status),
                         static_cast<std::uint8_t>(from.has_heard_multicast)};
  for (std::size_t i = 0; finding == decltype(finding)::lost && i < wire::max_window_parts; ++i) {
    told.arrived[i / 64] |= static_cast<std::uint64_t>(from.arrived[slot(from.base + i)]) << i % 64;
  }
  // The fence keeps a later report from passing one that tells of a failure.
  peers_.tell(origin, wire::Verb::parts_report, {RegionId{0}, 0}, wire::bytes_of(told), {},
              Flags::backward_fence);
}

void ToAllReceiver::count(NetworkCounters& counters) const {
  counters.relayed_parts += relayed_parts_;
}

}  // namespace multiedge

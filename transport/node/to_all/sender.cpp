#include "node/to_all/sender.hpp"

#include <algorithm>

namespace multiedge {
namespace {

using wire::PartHead;
using Finding = wire::PartsReport::Finding;

/// A node that misses parts this many times, and has never had one by multicast, never will.
constexpr std::uint32_t most_deaf_rounds = 3;
constexpr Time longest_query_interval = 100ms;

std::size_t part_bytes_in(std::size_t frame_bytes) {
  const std::size_t room =
      frame_bytes - sizeof(wire::Header) - sizeof(wire::Record) - sizeof(PartHead);
  return room / sizeof(std::uint64_t) * sizeof(std::uint64_t);
}

}  // namespace

ToAllSender::ToAllSender(const Context& context, const Services& services, Peers& peers)
    : context_(context),
      services_(services),
      peers_(peers),
      part_bytes_(part_bytes_in(context.tuning.frame_bytes)),
      completions_(context.pool),
      base_(Sequence::first(peers.terms(peers.self()).first_part)),
      next_(base_),
      end_(base_),
      multicast_end_(base_),
      multicasts_(context.tuning.multicasts) {
  readers_.assign(peers.size(), {base_, base_});
  // The connections' windows leave half of each ring free.
  for (std::size_t node = 0; node < peers.size(); ++node) {
    const Terms& terms = peers.terms(node_id(node));
    window_parts_ = std::clamp<std::size_t>(terms.link_window_frames / 2, 1, window_parts_);
    window_runs_ = std::min<std::size_t>(window_runs_, terms.link_window_runs);
  }
}

ToAllSender::~ToAllSender() { end_writes(); }

Handle ToAllSender::write(RemoteAddress target, ConstBytes source, bool notifies) {
  if (peers_.size() == 1) return {all_nodes};
  const std::lock_guard lock(mutex_);
  if (refusal_ != Status::ok) return {all_nodes, refusal_};
  const std::size_t parts =
      std::max<std::size_t>((source.size() + part_bytes_ - 1) / part_bytes_, 1);
  auto* added = context_.pool.make<Write>(nullptr, completions_.issue(), target, source, notifies,
                                          end_, end_ + parts);
  (oldest_ == nullptr ? oldest_ : newest_->next) = added;
  newest_ = added;
  end_ = added->end;
  counters_.to_all_bytes += source.size();
  ++counters_.unfenced_ops;
  wants_to_transmit_ = true;
  return {all_nodes, Status::ok, added->operation};
}

Status ToAllSender::test(std::uint64_t operation) const {
  const std::lock_guard lock(mutex_);
  return operation > completions_.completed() ? Status::pending : completions_.outcome(operation);
}

Handle ToAllSender::last_issued() const {
  const std::lock_guard lock(mutex_);
  return {all_nodes, Status::ok, completions_.issued()};
}

Status ToAllSender::first_failure(std::uint64_t last) const {
  const std::lock_guard lock(mutex_);
  return completions_.first_failure(last);
}

const ToAllSender::Write& ToAllSender::write_of(Sequence number) const {
  invariant(base_ <= number && number < end_, "a write is kept until every node has its parts");
  const Write* found = oldest_;
  while (found->end <= number) found = found->next;
  return *found;
}

ToAllSender::Part ToAllSender::part_of(const Write& write, Sequence number) const {
  const std::size_t start = (number - write.first) * part_bytes_;
  const bool is_last = number + 1 == write.end;
  const bool opens_window = number.low() % std::max<std::size_t>(window_parts_ / 4, 1) == 0;
  std::uint8_t marks = is_last || opens_window ? PartHead::asks : 0;
  if (is_last) marks |= PartHead::ends_write | (write.notifies ? PartHead::notifies : 0);
  return {write.target + start,
          {write.source.size(), number.low(), static_cast<std::uint8_t>(peers_.self()), marks},
          write.source.subspan(start, std::min(part_bytes_, write.source.size() - start))};
}

void ToAllSender::transmit(Time now) {
  const std::lock_guard lock(mutex_);
  wants_to_transmit_ = false;
  if (refusal_ != Status::ok) return;
  if (multicasts_ && (live_links_ == 0 || next_ - links_found_at_ >= wire::max_window_parts)) {
    find_live_links();
  }
  Run run;
  for (const Write* write = oldest_; next_ < end_ && next_ - base_ < window_parts_; ++next_) {
    while (write->end <= next_) write = write->next;
    Part part = part_of(*write, next_);
    if (multicasts_) {
      multicast(part, run);
    } else {
      part.head.marks |= PartHead::relayed;
      send_to(node_id((index(peers_.self()) + 1) % peers_.size()), part);
    }
  }
  close_run(run);
  if (std::exchange(has_advanced_, false) || deadline() == never) {
    query_interval_ = context_.tuning.ack_delay();
    deadline_ = base_ < next_ ? now + query_interval_ : never;
  }
}

void ToAllSender::multicast(const Part& part, Run& run) {
  const auto payload_bytes = static_cast<std::uint16_t>(sizeof part.head + part.bytes.size());
  const wire::Record record{wire::Verb::part, static_cast<std::uint8_t>(part.target.region),
                            payload_bytes, 0, part.target.offset};
  Outgoing& out = Outgoing::make(context_.pool, sizeof record + sizeof part.head);
  wire::put(wire::put(out.owned(), wire::bytes_of(record)), wire::bytes_of(part.head));
  out.tail = part.bytes;
  if (ends_run_.count() >= window_runs_ ||
      !run.admits(out.bytes(), context_.tuning.envelope_bytes)) {
    close_run(run);
  }
  if (run.frames() == 0) link_ = next_in(live_links_, link_);
  out.to = all_nodes;
  out.header = {.token = peers_.terms(peers_.self()).multicast_token,
                .source = part.head.origin,
                .link = static_cast<std::uint8_t>(link_),
                .sequence = part.head.number,
                .kind = wire::Kind::multicast};
  run.add(out);
  multicast_end_ = next_ + 1;
  ++counters_.data_frames;
  ++counters_.multicast_frames;
}

void ToAllSender::close_run(Run& run) {
  if (run.frames() == 0) return;
  if (run.frames() > 1) ends_run_.set(run.last().header.sequence % ends_run_.size());
  tickets_[link_] = run.close(context_.rails[link_].outbox);
}

void ToAllSender::send_to(NodeId node, const Part& part) {
  peers_.tell(node, wire::Verb::part, part.target, wire::bytes_of(part.head), part.bytes);
}

void ToAllSender::on_report(NodeId from, const wire::PartsReport& report) {
  std::unique_lock lock(mutex_);
  Reader& reader = readers_[index(from)];
  const Sequence base = reader.base.nearest(report.base);
  if (refusal_ != Status::ok || base < reader.base || base > next_) return;
  const auto status = static_cast<Status>(report.status);
  const bool fails = base > reader.base &&
                     (status == Status::bad_address || status == Status::no_handler) &&
                     completions_.on_failure(write_of(base - 1).operation, status, 0);
  reader.base = base;
  if (report.finding == Finding::undecided && has_departed()) query(from);
  const bool is_deaf = report.finding == Finding::lost && repair(from, report);
  advance();
  lock.unlock();
  if (fails && services_.failed) services_.failed(from, status);
  if (is_deaf && services_.notice) {
    services_.notice(
        "edgedsm: multicast does not reach every node, so writes to all take a tree\n");
  }
}

bool ToAllSender::repair(NodeId node, const wire::PartsReport& report) {
  Reader& reader = readers_[index(node)];
  const Sequence end = std::min(reader.base.nearest(report.end), multicast_end_);
  const std::uint64_t earlier = counters_.repaired_parts;
  for (Sequence number = std::max(reader.base, reader.repaired); number < end; ++number) {
    const std::uint64_t bit = number - reader.base;
    if ((report.arrived[bit / 64] >> bit % 64 & 1) != 0) continue;
    send_to(node, part_of(write_of(number), number));
    ++counters_.repaired_parts;
  }
  reader.repaired = std::max(reader.repaired, end);
  if (counters_.repaired_parts == earlier || report.has_heard_multicast != 0) return false;
  return ++reader.deaf_rounds >= most_deaf_rounds && std::exchange(multicasts_, false);
}

void ToAllSender::advance() {
  Sequence base = next_;
  for (std::size_t node = 0; node < readers_.size(); ++node) {
    if (node_id(node) != peers_.self()) base = std::min(base, readers_[node].base);
  }
  if (base == base_) return;
  for (; base_ < base; ++base_) ends_run_.reset(base_.low() % ends_run_.size());
  while (oldest_ != nullptr && oldest_->end <= base_) {
    completions_.on_performed(oldest_->operation);
    context_.pool.destroy(std::exchange(oldest_, oldest_->next));
  }
  has_advanced_ = true;
  wants_to_transmit_ = true;
}

void ToAllSender::query(NodeId node) {
  peers_.tell(node, wire::Verb::parts_query, {RegionId{0}, multicast_end_.low()}, {});
}

void ToAllSender::find_live_links() {
  const LinkMask all = first_links(context_.rails.size());
  live_links_ = all;
  peers_.for_each([&](Peer& peer) {
    const std::lock_guard lock(peer.state);
    live_links_ &= peer.connection.live_links();
  });
  if (live_links_ == 0) live_links_ = all;
  links_found_at_ = next_;
}

bool ToAllSender::has_departed() const {
  for (std::size_t link = 0; link < context_.rails.size(); ++link) {
    if (!context_.rails[link].outbox.has_departed(tickets_[link])) return false;
  }
  return true;
}

bool ToAllSender::on_timer(Time now) {
  if (now < deadline_.load()) return false;
  const std::lock_guard lock(mutex_);
  if (oldest_ == nullptr) {
    deadline_ = never;
    return false;
  }
  // A part that is still in an outbox is not lost, and borrows from its write.
  if (!has_departed()) {
    deadline_ = now + context_.tuning.ack_delay();
    return false;
  }
  if (refusal_ != Status::ok) {
    end_writes();
    return true;
  }
  // No timer sends a part again. A query also shows whether a silent node is still there.
  for (std::size_t node = 0; node < readers_.size(); ++node) {
    if (node_id(node) != peers_.self() && readers_[node].base < next_) query(node_id(node));
  }
  find_live_links();
  query_interval_ = std::min(2 * query_interval_, longest_query_interval);
  deadline_ = now + query_interval_;
  return false;
}

void ToAllSender::give_up(Status status) {
  const std::lock_guard lock(mutex_);
  if (refusal_ == Status::ok) refusal_ = status;
  if (oldest_ == nullptr) return;
  if (has_departed()) return end_writes();
  deadline_ = Time::zero();
}

void ToAllSender::end_writes() {
  completions_.abandon(refusal_);
  while (oldest_ != nullptr) context_.pool.destroy(std::exchange(oldest_, oldest_->next));
  deadline_ = never;
}

void ToAllSender::count(NetworkCounters& counters) const {
  const std::lock_guard lock(mutex_);
  counters += counters_;
}

}  // namespace multiedge

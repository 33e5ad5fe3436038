// A connection's replies, timers and end.
#include "core/connection.hpp"

namespace multiedge {

Connection::Connection(const Context& context, const Terms& terms)
    : context_(context),
      terms_(terms),
      completions_(context.pool),
      lanes_{{{SendQueue(context.pool, context.tuning.frame_bytes, terms.first_out())},
              {SendQueue(context.pool, context.tuning.frame_bytes, terms.first_out())}}},
      paths_(context.pool, context.rails.size(), Path(terms)),
      receiver_(context, terms.first_in(), counters_),
      probe_timer_(context.tuning),
      live_(all_links()) {
  // Connections start their rounds on different links.
  if (!paths_.empty()) turn_.link = (index(terms.self) + index(terms.peer)) % paths_.size();
}

void Connection::await(std::uint64_t operation) {
  awaited_operation_ = std::max(awaited_operation_, operation);
  expects_wait_ = operation == completions_.issued() && operation <= sent_operation_ &&
                  !completions_.expects_results();
}

void Connection::reply(std::uint32_t operation, std::uint64_t position, ConstBytes memory) {
  if (refusal_ != Status::ok) return;
  pack_result(replies(), operation, position, memory);
  release_result(memory.size());
}

void Connection::lend(std::uint32_t operation, std::uint64_t position, RemoteAddress source,
                      ConstBytes memory) {
  if (refusal_ != Status::ok) return;
  pack_lent_result(replies(), operation, position, memory);
  replies().newest().ends_loan = true;
  loans_.add({source, memory.size()}, replies().next());
  release_result(memory.size());
}

void Connection::release_result(std::size_t bytes) {
  replies().release();
  counters_.payload_bytes += bytes;
  counters_.tagged_bytes[results_tag] += bytes;
}

void Connection::reply(wire::Record record) {
  if (refusal_ != Status::ok) return;
  replies().append(record, 0);
  replies().release();
}

void Connection::reply_failure(std::uint32_t operation, Status status,
                               std::uint64_t forfeited_bytes) {
  reply({wire::Verb::failure, static_cast<std::uint8_t>(status), 0, operation, forfeited_bytes});
  // An acknowledgement that overtook the failure would complete the operation as a success.
  failures_end_ = replies().next();
  receiver_.freeze();
}

bool Connection::is_overdrawn() const {
  // At worst each byte of the credit has a record of its own, and a whole window of replies has
  // arrived without this node having heard of it.
  constexpr std::uint64_t most_bytes = result_credit_bytes * (1 + sizeof(wire::Record)) +
                                       wire::max_window_frames * wire::max_frame_bytes;
  return lanes_[1].queue.queued_bytes() > most_bytes;
}

void Connection::on_result(const wire::Record& record, ConstBytes result) {
  const std::uint64_t operation = widen(record.operation, completions_.completed());
  if (completions_.on_result(operation, record.offset, result)) {
    results_in_flight_bytes_ -= std::min(results_in_flight_bytes_, result.size());
  }
}

bool Connection::on_failure(const wire::Record& record) {
  const auto status = static_cast<Status>(record.subject);
  if (status < Status::bad_address || status > Status::out_of_memory) return false;
  results_in_flight_bytes_ -= std::min(results_in_flight_bytes_, record.offset);
  return completions_.on_failure(widen(record.operation, completions_.completed()), status,
                                 record.offset);
}

bool Connection::is_outstanding() const {
  return lanes_[0].queue.unperformed_frames() + lanes_[1].queue.unperformed_frames() != 0 ||
         blocked_ || (results_in_flight_bytes_ != 0 && completions_.expects_results());
}

Time Connection::probe_deadline() const {
  if (!is_outstanding()) return never;
  const auto has_asked = [](const Lane& lane) {
    return lane.asked > lane.queue.first_unperformed();
  };
  return probe_timer_.deadline(blocked_ || results_in_flight_bytes_ != 0 || has_asked(lanes_[0]) ||
                               has_asked(lanes_[1]));
}

Time Connection::deadline() const {
  if (is_local()) return never;
  if (refusal_ != Status::ok) return end_at_;
  return std::min({receiver_.deadline(), probe_deadline(), revival_at_});
}

bool Connection::on_timer(Time now) {
  if (refusal_ != Status::ok) return now >= end_at_ && end_if_departed(now);
  if (receiver_.on_timer(now)) probe_timer_.on_loss(now);
  if (now >= probe_deadline()) {
    probe_timer_.on_probe(now);
    if (probe_timer_.has_expired()) {
      refusal_ = Status::peer_lost;
      return end_if_departed(now);
    }
    // The links with nothing in flight are witnesses: an answer there shows that the peer is up.
    probes_due_ = all_links();
  }
  if (now >= revival_at_) {
    probes_due_ |= all_links() & ~live_;
    revival_interval_ = std::min(2 * revival_interval_, Time(is_outstanding() ? 100ms : 500ms));
    revival_at_ = now + revival_interval_;
  }
  return false;
}

bool Connection::end_if_departed(Time now) {
  // A frame in an outbox may borrow memory that a caller frees as soon as its operation ends.
  for (std::size_t link = 0; link < paths_.size(); ++link) {
    if (!paths_[link].has_departed(outbox(link))) {
      end_at_ = now + 10ms;
      return false;
    }
  }
  end();
  return true;
}

void Connection::close() {
  if (refusal_ != Status::ok && end_at_ == never) return;
  if (refusal_ == Status::ok) refusal_ = Status::closed;
  end();
}

void Connection::end() {
  end_at_ = never;
  completions_.abandon(refusal_);
  for (Lane& one : lanes_) one.queue.clear();
}

}  // namespace multiedge

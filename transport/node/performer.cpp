#include "node/performer.hpp"

#include "node/stores.hpp"

namespace multiedge {
namespace {

using wire::Verb;

constexpr std::size_t bulk_bytes = 1024;
/// A lock's key goes before what its holder passes on.
constexpr std::size_t lock_key_bytes = sizeof(LockId::key);
static_assert(max_message_bytes + lock_key_bytes <= Pool::block_bytes.back());

RemoteAddress address_of(const wire::Record& record) {
  return {RegionId{record.subject}, record.offset};
}

/// The bytes of results that the record asks for.
std::uint64_t result_bytes(const wire::Record& record, ConstBytes payload) {
  if (record.verb == Verb::read) return wire::load<wire::Read>(payload.data()).bytes;
  const bool atomic = record.verb >= Verb::fetch_add && record.verb <= Verb::compare_swap;
  return atomic ? sizeof(std::uint64_t) : 0;
}

bool holds_only(const wire::Frame& frame, Verb verb) {
  if (frame.header.kind == wire::Kind::report || frame.body.size() < bulk_bytes) return false;
  // One long operation may end in the frame in which the next begins.
  constexpr int most_records = 3;
  wire::Record record;
  ConstBytes payload;
  wire::Records records(frame.body);
  for (int count = 0; records.next(record, payload); ++count) {
    if (record.verb != verb || count == most_records) return false;
  }
  return true;
}

}  // namespace

bool Performer::is_bulk(const wire::Frame& frame) { return holds_only(frame, Verb::write); }

bool Performer::is_bulk_result(const wire::Frame& frame) { return holds_only(frame, Verb::result); }

bool Performer::perform(Peer& from, ConstBytes body, bool has_inner_fence, Time now) {
  Borrowing borrowing = has_inner_fence ? Borrowing::forbidden : Borrowing::allowed;
  wire::Record record;
  ConstBytes payload;
  for (wire::Records records(body); records.next(record, payload);) {
    if (record.verb >= Verb::part) {
      perform_for_all(from, record, payload, now);
      continue;
    }
    const Status status = perform(from, record, payload, borrowing);
    if (status == Status::ok) continue;
    peers_.update(from, [&](Connection& connection) {
      connection.reply_failure(record.operation, status, result_bytes(record, payload));
    });
  }
  return borrowing == Borrowing::done;
}

Status Performer::perform(Peer& from, const wire::Record& record, ConstBytes payload,
                          Borrowing& borrowing) {
  switch (record.verb) {
    case Verb::write:
      return write(from, address_of(record), payload);
    case Verb::write_scatter:
      return write_sparse(address_of(record), wire::scatter_reach(payload), payload, store_scatter);
    case Verb::write_masked:
      return write_sparse(address_of(record), wire::masked_reach(payload), payload, store_masked);
    case Verb::notify:
      return notify(from, address_of(record), wire::load<wire::Notify>(payload.data()));
    case Verb::read:
      return read(from, record, wire::load<wire::Read>(payload.data()), borrowing);
    case Verb::fetch_add:
    case Verb::swap:
    case Verb::compare_swap:
      return atomic(from, record, wire::load<wire::Atomic>(payload.data()));
    case Verb::message:
    case Verb::lock_pass:
      return assemble(from, record, payload);
    case Verb::lock_request:
      locks_.on_request(record.offset, from.id);
      return Status::ok;
    case Verb::sample:
      return Status::ok;
    default:
      take_reply(from, record, payload);
      return Status::ok;
  }
}

void Performer::perform_for_all(const Peer& from, const wire::Record& record, ConstBytes payload,
                                Time now) {
  if (record.verb == Verb::part) {
    to_all_.receiver.on_part(address_of(record), payload, ToAllReceiver::Way::connection);
  } else if (record.verb == Verb::parts_query) {
    to_all_.receiver.on_query(from.id, static_cast<std::uint32_t>(record.offset), now);
  } else if (record.verb == Verb::parts_report) {
    to_all_.sender.on_report(from.id, wire::load<wire::PartsReport>(payload.data()));
  } else if (from.id == peers_.self()) {
    const auto notify = wire::load<wire::PartsNotify>(payload.data());
    services_.notified(node_id(notify.origin), address_of(record), notify.bytes);
  }
}

Status Performer::write(const Peer& from, RemoteAddress target, ConstBytes payload) {
  const auto memory = services_.regions.writable(target, payload.size());
  if (!memory) return Status::bad_address;
  std::size_t moved = 0;
  if (payload.size() >= bulk_bytes && from.id != peers_.self()) {
    if (services_.discards_long_writes) {
      discarded_bytes_ += payload.size();
      return Status::ok;
    }
    if (services_.page_mover != nullptr) {
      moved = services_.page_mover->move(memory->data(), payload);
      remapped_bytes_ += moved;
    }
  }
  // A thread that reads these bytes and then takes an acquire fence also sees the writes that were
  // fenced before them. That is how the reader of a ring finds that it was overtaken.
#ifndef __SANITIZE_THREAD__  // which knows no fences
  std::atomic_thread_fence(std::memory_order_release);
#endif
  store(memory->data() + moved, payload.subspan(moved));
  return Status::ok;
}

Status Performer::write_sparse(RemoteAddress target, std::optional<std::uint64_t> reach,
                               ConstBytes payload, void (*apply)(std::byte*, ConstBytes)) const {
  if (!reach) return Status::bad_argument;
  const auto memory = services_.regions.writable(target, *reach);
  if (!memory) return Status::bad_address;
  apply(memory->data(), payload);
  return Status::ok;
}

Status Performer::notify(const Peer& from, RemoteAddress target, wire::Notify write) const {
  if (!services_.regions.writable(target, write.reached)) return Status::bad_address;
  if (!services_.notified) return Status::no_handler;
  services_.notified(from.id, target, write.bytes);
  return Status::ok;
}

Status Performer::read(Peer& from, const wire::Record& record, wire::Read part,
                       Borrowing& borrowing) {
  if (part.bytes > wire::max_read_bytes) return Status::bad_argument;
  if (!context_.pool.admits(part.bytes)) {
    // The reader's credit bounds its replies, so a full queue refuses only one that ignores it.
    const std::lock_guard lock(from.state);
    if (from.connection.is_overdrawn()) return Status::out_of_memory;
  }
  const RemoteAddress source = address_of(record);
  const bool may_borrow =
      borrowing != Borrowing::forbidden && part.bytes >= context_.tuning.least_lent_bytes;
  const bool served =
      services_.regions.read(source, part.bytes, may_borrow, [&](ConstBytes memory, bool borrows) {
        if (borrows) borrowing = Borrowing::done;
        peers_.update(from, [&](Connection& to) {
          borrows ? to.lend(record.operation, part.position, source, memory)
                  : to.reply(record.operation, part.position, memory);
        });
      });
  return served ? Status::ok : Status::bad_address;
}

Status Performer::atomic(Peer& from, const wire::Record& record, wire::Atomic operands) {
  const auto memory = services_.regions.writable(address_of(record), sizeof(std::uint64_t));
  if (!memory || reinterpret_cast<std::uintptr_t>(memory->data()) % sizeof(std::uint64_t) != 0) {
    return Status::bad_address;
  }
  const std::atomic_ref word(*reinterpret_cast<std::uint64_t*>(memory->data()));
  std::uint64_t old = operands.expected;
  if (record.verb == Verb::fetch_add) {
    old = word.fetch_add(operands.value);
  } else if (record.verb == Verb::swap) {
    old = word.exchange(operands.value);
  } else {
    word.compare_exchange_strong(old, operands.value);
  }
  peers_.update(from, [&](Connection& to) { to.reply(record.operation, 0, wire::bytes_of(old)); });
  return Status::ok;
}

Status Performer::assemble(Peer& from, const wire::Record& record, ConstBytes part) {
  const auto [position, total] = std::bit_cast<wire::MessagePart>(record.offset);
  if (position == 0 && total == part.size()) return deliver(from, record, part);
  if (total > max_message_bytes + lock_key_bytes) return Status::bad_argument;

  Assembly& assembly = from.assembly;
  if (position == 0 && assembly.buffer == nullptr) {
    assembly = {static_cast<std::byte*>(context_.pool.allocate(total)), 0, total};
  }
  if (assembly.buffer == nullptr) return Status::bad_argument;
  Status status = Status::bad_argument;
  if (position == assembly.filled && total == assembly.total && part.size() <= total - position) {
    wire::put(assembly.buffer + position, part);
    assembly.filled += static_cast<std::uint32_t>(part.size());
    if (assembly.filled < total) return Status::ok;
    status = deliver(from, record, {assembly.buffer, total});
  }
  context_.pool.release(std::exchange(assembly.buffer, nullptr), assembly.total);
  return status;
}

Status Performer::deliver(const Peer& from, const wire::Record& record, ConstBytes message) {
  if (record.verb == Verb::lock_pass) {
    if (message.size() < lock_key_bytes) return Status::bad_argument;
    const LockId lock{node_id(record.subject), wire::load<std::uint64_t>(message.data())};
    const bool taken = locks_.on_grant(lock, from.id, message.subspan(lock_key_bytes));
    return taken ? Status::ok : Status::bad_argument;
  }
  if (message.size() > max_message_bytes) return Status::bad_argument;
  if (record.subject >= max_handlers || !services_.handlers[record.subject]) {
    return Status::no_handler;
  }
  services_.handlers[record.subject](from.id, message);
  return Status::ok;
}

void Performer::take_reply(Peer& from, const wire::Record& record, ConstBytes payload) {
  if (record.verb == Verb::lock_first_grant) {
    locks_.on_grant({from.id, record.offset}, from.id, {});
  } else if (record.verb == Verb::lock_forward) {
    if (record.subject >= peers_.size()) return;
    locks_.on_forward({from.id, record.offset}, node_id(record.subject));
  } else if (record.verb == Verb::result) {
    const std::lock_guard lock(from.state);
    from.connection.on_result(record, payload);
  } else {
    std::unique_lock lock(from.state);
    const bool first = from.connection.on_failure(record);
    lock.unlock();
    if (first && services_.failed) services_.failed(from.id, static_cast<Status>(record.subject));
  }
}

}  // namespace multiedge

#include "workload.hpp"

#include <algorithm>
#include <stdexcept>

namespace multiedge::test {
namespace {

constexpr RegionId region{0};
constexpr HandlerId handler{0};

bool same(ConstBytes a, ConstBytes b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

}  // namespace

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

bool is_all(ConstBytes bytes, std::byte value) {
  return bytes.empty() ||
         (bytes[0] == value && same(bytes.subspan(1), bytes.first(bytes.size() - 1)));
}

std::vector<std::byte> random_bytes(Random& random, std::size_t count) {
  std::vector<std::byte> bytes(count + 8);
  for (std::size_t i = 0; i < count; i += 8) {
    wire::put(&bytes[i], wire::bytes_of(random.next() | 0x0101010101010101));
  }
  bytes.resize(count);
  return bytes;
}

Workload::Workload(Simulation& simulation, const Plan& plan, Random& random)
    : simulation_(simulation),
      plan_(plan),
      random_(random),
      parties_(plan.nodes),
      lock_{node_id(random.below(plan.nodes)), random.next()} {
  for (std::size_t pair = 0; pair < plan.pairs; ++pair) {
    const std::size_t from = pair % plan.nodes;
    const std::size_t to =
        random.chance(0.05) ? from : (from + 1 + random.below(plan.nodes - 1)) % plan.nodes;
    Stream& stream = streams_.emplace_back(Stream{from, to});
    parties_[from].streams.push_back(&stream);
    stream.operations.reserve(plan.operations);
    while (stream.operations.size() < plan.operations) plan_operation(stream);
  }
  for (std::size_t i = 0; i < plan.lock_tenures; ++i) {
    ++parties_[random.below(plan.nodes)].tenures_left;
  }
  unfinished_ = plan.pairs * plan.operations + plan.lock_tenures;
  for (std::size_t node = 0; node < plan.nodes; ++node) {
    serve(node);
    serve_lock(node);
  }
}

void Workload::plan_operation(Stream& stream) {
  Operation& operation = stream.operations.emplace_back();
  const Kind kind = operation.kind =
      random_.among({Kind::write, Kind::write, Kind::write, Kind::scatter, Kind::masked, Kind::read,
                     Kind::read, Kind::add, Kind::message, Kind::message, Kind::stray});
  for (const Flags flag : {Flags::backward_fence, Flags::forward_fence, Flags::more, Flags::copy}) {
    if (random_.chance(0.2)) operation.flags = operation.flags | flag;
  }
  if (kind <= Kind::masked && random_.chance(0.5))
    operation.flags = operation.flags | Flags::notify;

  std::size_t bytes = 1 + random_.below(random_.chance(0.5) ? 64 : plan_.longest_bytes);
  if (kind == Kind::masked) bytes = (bytes + 63) / 64 * 64;
  if (kind == Kind::add) bytes = 8;
  if (kind == Kind::message) bytes = std::min(bytes, max_message_bytes - sizeof operation.offset);
  operation.expected = operation.source = random_bytes(random_, bytes);
  if (kind == Kind::scatter || kind == Kind::masked) plan_sparse(operation);

  Party& target = parties_[stream.to];
  operation.offset =
      (target.memory.size() + 7) / 8 * 8 + (kind == Kind::add ? 0 : random_.below(8));
  target.memory.resize(operation.offset + bytes);
  target.targeted[operation.offset] = {&stream, stream.operations.size() - 1};
  if (kind == Kind::read) {
    wire::put(&target.memory[operation.offset], operation.expected);
    std::ranges::fill(operation.source, std::byte{0});
  }
}

void Workload::plan_sparse(Operation& operation) {
  const std::size_t bytes = operation.source.size();
  std::ranges::fill(operation.expected, std::byte{0});
  if (operation.kind == Kind::masked) {
    for (std::size_t block = 0; block < bytes; block += 64) {
      operation.mask.push_back(
          random_.among<std::uint64_t>({0, ~0ULL, random_.next(), 1ULL << 63}));
      for (std::uint64_t bits = operation.mask.back(); bits != 0; bits &= bits - 1) {
        const std::size_t at = block + std::countr_zero(bits);
        operation.expected[at] = operation.source[at];
      }
    }
    return;
  }
  const auto longest = random_.among<std::size_t>({16, 200, bytes});
  for (std::size_t at = random_.below(8); at < bytes; at += random_.below(100)) {
    const std::size_t piece = std::min(random_.below(longest + 1), bytes - at);
    operation.pieces.push_back({static_cast<std::uint32_t>(at), static_cast<std::uint32_t>(piece)});
    wire::put(&operation.expected[at], ConstBytes(operation.source).subspan(at, piece));
    at += piece;
  }
}

void Workload::serve(std::size_t node) {
  Simulation::Host& host = simulation_.host(node);
  host.program = [this, node] { step(node); };
  host.services.regions.add(
      region, parties_[node].memory,
      [this, node](std::uint64_t at, std::uint64_t) { on_callback(node, at); });
  if (plan_.serves_in_place) host.services.regions.serve_in_place(region);
  // The owner uses the memory again as soon as it is told that it may.
  host.services.regions.on_read_done(region, [this, node](std::uint64_t at, std::uint64_t) {
    const auto [stream, number] = parties_[node].targeted.at(at);
    Operation& read = stream->operations[number];
    check_fences(*stream, number);
    require(!std::exchange(read.read_done, true), "a read ended twice");
    std::ranges::fill(memory_of(*stream, read), spent);
  });
  host.services.notified = [this, node](NodeId, RemoteAddress at, std::uint64_t bytes) {
    const Operation& write = on_callback(node, at.offset);
    require(same(ConstBytes(parties_[node].memory).subspan(at.offset, bytes), write.expected),
            "a notification came before its write was whole");
  };
  host.services.handlers[0] = [this, node](NodeId, ConstBytes message) {
    const Operation& sent = on_callback(node, wire::load<std::size_t>(message.data()));
    require(same(message.subspan(sizeof(std::size_t)), sent.expected), "a message was changed");
  };
  host.services.failed = [this, node](NodeId, Status status) {
    require(status != Status::peer_lost, "a peer that was there was lost");
    require(--parties_[node].errors_due >= 0, "an error was reported once too often");
  };
}

void Workload::serve_lock(std::size_t node) {
  LockEvents& events = simulation_.host(node).services.lock_events;
  events.granted = [this, node](LockId, NodeId, ConstBytes payload) {
    require(std::exchange(lock_holder_, node) == max_nodes, "two nodes hold the lock");
    require(tenures_ == (payload.empty() ? 0 : wire::load<std::uint64_t>(payload.data())),
            "the lock's payload is stale");
    --parties_[node].tenures_left;
    --unfinished_;
  };
  events.wanted = [this, node](LockId lock, NodeId) {
    require(std::exchange(lock_holder_, max_nodes) == node, "the lock is wanted of the wrong node");
    std::vector<std::byte> payload(8 + random_.below(std::min(plan_.longest_bytes, 4000UL)));
    wire::put(payload.data(), wire::bytes_of(++tenures_));
    require(simulation_.node(node).pass_lock(lock, payload, Flags::backward_fence).operation != 0,
            "passing the lock was refused");
    parties_[node].in_lock_queue = false;
  };
}

void Workload::step(std::size_t node) {
  Party& party = parties_[node];
  Simulation::Host& host = simulation_.host(node);
  if (lock_holder_ == node) unfinished_ -= std::exchange(party.tenures_left, 0);  // it is cached
  if (party.tenures_left != 0 && !std::exchange(party.in_lock_queue, true)) {
    require(host.node.request_lock(lock_, Flags::none).operation != 0, "the lock was refused");
  }
  for (Stream* stream : party.streams) {
    for (; stream->retired < stream->issued; ++stream->retired) {
      Operation& operation = stream->operations[stream->retired];
      const Status status = host.node.test(operation.handle);
      if (status == Status::pending) break;
      retire(*stream, operation, status);
    }
    while (stream->issued < stream->operations.size()) {
      if (stream->next_at > simulation_.now()) {
        host.program_due = std::min(host.program_due, stream->next_at);
        break;
      }
      issue(*stream, stream->operations[stream->issued++]);
      if (random_.chance(0.5)) {
        stream->next_at = simulation_.now() + random_.up_to(plan_.longest_pause);
      }
    }
  }
}

void Workload::issue(const Stream& stream, Operation& operation) {
  Node& node = simulation_.node(stream.from);
  const NodeId to = node_id(stream.to);
  const RemoteAddress at{region, operation.offset};
  const Bytes source = operation.source;
  const Flags flags = operation.flags;
  Handle& handle = operation.handle;
  switch (operation.kind) {
    case Kind::write:
      handle = node.write(to, at, source, flags);
      if (!has(flags, Flags::copy)) return;
      break;
    case Kind::scatter:
      handle = node.write_scatter(to, at, source, operation.pieces, flags);
      break;
    case Kind::masked:
      handle = node.write_masked(to, at, source, operation.mask, flags);
      break;
    case Kind::read:
      handle = node.read(to, at, source, flags);
      return;
    case Kind::add:
      handle = node.atomic(to, wire::Verb::fetch_add, at,
                           {wire::load<std::uint64_t>(source.data()), 0}, &operation.old, flags);
      break;
    case Kind::message:
      handle = node.send(to, handler, wire::bytes_of(operation.offset), source, flags);
      break;
    case Kind::stray:
      ++parties_[stream.from].errors_due;
      handle = source.size() % 2 == 0 ? node.write(to, {RegionId{1}, 0}, source, flags)
                                      : node.read(to, {RegionId{1}, 0}, source, flags);
      return;
  }
  std::ranges::fill(source, spent);  // it was promised to be copied
}

void Workload::retire(const Stream& stream, Operation& operation, Status status) {
  require(status == (operation.kind == Kind::stray ? Status::bad_address : Status::ok),
          "an operation ended with the wrong status");
  require(is_performed(stream, operation), "an operation completed before it was performed");
  if (operation.kind == Kind::read) {
    require(same(operation.source, operation.expected), "a read brought the wrong bytes");
  }
  if (operation.kind == Kind::add) require(operation.old == 0, "an atomic gave the wrong value");
  if (has(operation.flags, Flags::notify)) require(operation.callbacks == 1, "no notification");
  std::ranges::fill(operation.source, spent);
  std::ranges::fill(memory_of(stream, operation), spent);
  operation.retired = true;
  --unfinished_;
}

Workload::Operation& Workload::on_callback(std::size_t node, std::size_t offset) {
  const auto found = parties_[node].targeted.find(offset);
  require(found != parties_[node].targeted.end(), "a callback names no operation");
  const auto [stream, number] = found->second;
  Operation& operation = stream->operations[number];
  require(++operation.callbacks == 1, "an operation was performed twice");
  check_fences(*stream, number);
  return operation;
}

void Workload::check_fences(const Stream& stream, std::size_t number) {
  const Operation& operation = stream.operations[number];
  const auto is_ordered = [&](const Operation& earlier, const Operation& later) {
    return plan_.strict || has(earlier.flags, Flags::forward_fence) ||
           has(later.flags, Flags::backward_fence);
  };
  for (std::size_t i = stream.retired; i < stream.issued; ++i) {
    const Operation& other = stream.operations[i];
    if (i < number && is_ordered(other, operation)) {
      require(is_performed(stream, other), "an operation passed an earlier one at a fence");
    } else if (i > number && is_ordered(operation, other)) {
      require(!has_begun(stream, other), "an operation was passed by a later one at a fence");
    }
  }
}

Bytes Workload::memory_of(const Stream& stream, const Operation& operation) {
  return Bytes(parties_[stream.to].memory).subspan(operation.offset, operation.expected.size());
}

bool Workload::has_begun(const Stream& stream, const Operation& operation) {
  return operation.callbacks != 0 ||
         (operation.kind != Kind::read && !is_all(memory_of(stream, operation), std::byte{0}));
}

bool Workload::is_performed(const Stream& stream, const Operation& operation) {
  if (operation.retired || operation.kind == Kind::stray) return true;
  if (operation.kind == Kind::read) return operation.read_done;
  if (operation.kind == Kind::message) return operation.callbacks != 0;
  return same(memory_of(stream, operation), operation.expected);
}

void Workload::check_the_end() const {
  for (const Party& party : parties_) {
    require(party.errors_due == 0, "an error was never reported");
    for (const auto& [offset, place] : party.targeted) {
      const std::size_t bytes = place.first->operations[place.second].expected.size();
      require(is_all(ConstBytes(party.memory).subspan(offset, bytes), spent),
              "memory was written after its operation had completed");
    }
  }
}

}  // namespace multiedge::test

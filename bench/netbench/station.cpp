#include "netbench/station.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "common/gather.hpp"

namespace bench {
namespace {

using namespace multiedge;

constexpr RegionId pattern_region{0};
constexpr RegionId rings_region{1};

RemoteAddress address_of(const Pages& pages) {
  return RemoteAddress::at(reinterpret_cast<std::uintptr_t>(pages.bytes().data()));
}

}  // namespace

Station::Station(Job& job, const Config& config, const Room& room, std::size_t rings,
                 bool serves_in_place)
    : job_(job),
      self_(index(job.self())),
      checks_(config.copy_mode != "nocp"),
      ring_bytes_(room.ring_bytes),
      pattern_(room.pattern_bytes),
      rings_(ring_bytes_ * std::max<std::size_t>(rings, 1)),
      heard_(job.nodes() * words),
      endpoint_(job, config) {
  fill_pattern(pattern_.bytes());
  share_buffers(config.any_address);
  if (serves_in_place && config.any_address) {
    throw std::invalid_argument("--in-place is for a region, and with --any-address there is none");
  }
  if (serves_in_place) endpoint_.serve_in_place(pattern_region);
  listen();
  endpoint_.connect();
  endpoint_.place_worker(0);
}

void Station::share_buffers(bool by_address) {
  if (by_address) {
    peers_ = gather(job_, Buffers{address_of(pattern_), address_of(rings_)});
    return;
  }
  endpoint_.add_region(pattern_region, pattern_.bytes());
  endpoint_.add_region(rings_region, rings_.bytes());
  peers_.assign(job_.nodes(), {{pattern_region, 0}, {rings_region, 0}});
}

void Station::listen() {
  for (std::size_t word = 0; word < words; ++word) {
    endpoint_.on_message(static_cast<HandlerId>(word),
                         [this, word](NodeId from, ConstBytes message) {
                           std::uint64_t count = 0;
                           std::memcpy(&count, message.data(), sizeof count);
                           // Messages may overtake each other, but one peer's handlers never
                           // overlap.
                           auto& known = count_of(from, static_cast<Word>(word));
                           known.store(std::max(count, known.load()), std::memory_order_release);
                         });
  }
  endpoint_.on_notification([this](NodeId from, RemoteAddress /*target*/, std::uint64_t /*bytes*/) {
    count_of(from, Word::notified).fetch_add(1, std::memory_order_release);
  });
  // Each mode bounds what it has in flight, and replies to the peer share the same queue.
  endpoint_.allow_overshoot();
  endpoint_.on_error([this](NodeId peer, Status status) {
    failed_peer_ = peer;
    failure_ = status;
    endpoint_.wake();
  });
}

std::atomic<std::uint64_t>& Station::count_of(NodeId peer, Word word) {
  return heard_[index(peer) * words + static_cast<std::size_t>(word)];
}

void Station::drain() {
  if (endpoint_.drain() != Status::ok) throw_failure();
}

void Station::reset(const Layout& layout) {
  job_.exchange({});
  for (auto& count : heard_) count = 0;
  for (std::size_t start = 0; start < rings_.bytes().size(); start += ring_bytes_) {
    std::memset(&rings_.bytes()[start], 0, layout.ring_bytes());
  }
  job_.exchange({});
}

std::size_t Station::ring_offset(std::size_t sender, std::size_t receiver) const {
  return (sender > receiver ? sender - 1 : sender) * ring_bytes_;
}

std::span<std::byte> Station::ring_from(std::size_t peer) const {
  return rings_.bytes().subspan(ring_offset(peer, self_), ring_bytes_);
}

void Station::write(std::size_t peer, const Layout& layout, std::uint64_t operation, Flags flags) {
  accepted(endpoint_.write(
      node_id(peer), peers_[peer].rings + (ring_offset(self_, peer) + layout.target(operation)),
      pattern_.bytes().subspan(layout.source(self_, operation), layout.bytes()), flags));
}

void Station::write_to_all(const Layout& layout, std::uint64_t operation) {
  // Node 0's ring is the first on every other node.
  accepted(endpoint_.write_to_all(
      {rings_region, layout.target(operation)},
      pattern_.bytes().subspan(layout.source(self_, operation), layout.bytes()), Flags::notify));
}

Handle Station::read(std::size_t peer, const Layout& layout, std::uint64_t operation, Flags flags) {
  return accepted(
      endpoint_.read(node_id(peer), peers_[peer].pattern + layout.source(peer, operation),
                     ring_from(peer).subspan(layout.target(operation), layout.bytes()), flags));
}

void Station::check(std::size_t peer, const Layout& layout, std::uint64_t first,
                    std::uint64_t end) const {
  if (checks_) layout.check(pattern_.bytes(), ring_from(peer), peer, first, end);
}

void Station::tell(std::size_t peer, Word word, std::uint64_t count, Flags flags) {
  accepted(endpoint_.send(node_id(peer), static_cast<HandlerId>(word),
                          std::as_bytes(std::span(&count, 1)), {}, flags));
}

Handle Station::accepted(Handle handle) {
  if (handle.refusal == Status::ok) return handle;
  failed_peer_ = handle.peer;
  failure_ = handle.refusal;
  throw_failure();
}

void Station::throw_failure() {
  // It returns once every pending operation has succeeded or failed.
  const Status drained = endpoint_.drain();
  throw std::runtime_error(
      fmt::format("operations on node {} failed: {}", index(failed_peer_.load()),
                  describe(drained != Status::ok ? drained : failure_.load())));
}

}  // namespace bench

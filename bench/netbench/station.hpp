// One node of netbench: its endpoint, its memory, and what its peers have told it.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "common/payload.hpp"
#include "multiedge/endpoint.hpp"

namespace bench {

/// What nodes tell each other in a round. Each is a count that only grows.
enum class Word : std::uint8_t {
  /// Node 0 has started its clock.
  go,
  /// That many of the sender's writes have been performed here.
  written,
  /// The sender has checked that many operations, so their slots are free.
  checked,
  /// The sender issues no more operations: this is one more than their number.
  ended,
  /// Writes with a notification that have arrived. It is counted here, not told.
  notified,
};

class Station {
 public:
  /// Collective. `rings` is how many peers send to this node: none, or all.
  Station(multiedge::Job& job, const multiedge::Config& config, const Room& room, std::size_t rings,
          bool serves_in_place);

  multiedge::Endpoint& endpoint() { return endpoint_; }
  std::size_t self() const { return self_; }
  /// False in the copy mode that drops payloads.
  bool checks() const { return checks_; }

  /// Waits for all that this node has issued. Throws if any of it failed.
  void drain();
  /// Collective: forgets the last round, which every node must have drained.
  void reset(const Layout& layout);

  void write(std::size_t peer, const Layout& layout, std::uint64_t operation,
             multiedge::Flags flags);
  /// From node 0, with a notification.
  void write_to_all(const Layout& layout, std::uint64_t operation);
  multiedge::Handle read(std::size_t peer, const Layout& layout, std::uint64_t operation,
                         multiedge::Flags flags);
  void check(std::size_t peer, const Layout& layout, std::uint64_t first, std::uint64_t end) const;

  void tell(std::size_t peer, Word word, std::uint64_t count,
            multiedge::Flags flags = multiedge::Flags::none);
  std::uint64_t heard(std::size_t peer, Word word) const {
    return heard_[peer * words + static_cast<std::size_t>(word)].load(std::memory_order_acquire);
  }

  /// Drives the transport until `done`. Throws if an operation fails.
  template <class Done>
  void wait_until(const Done& done) {
    endpoint_.wait_until([&] { return failure_.load() != multiedge::Status::ok || done(); });
    if (failure_.load() != multiedge::Status::ok) throw_failure();
  }

 private:
  static constexpr std::size_t words = static_cast<std::size_t>(Word::notified) + 1;
  /// The start of a peer's two buffers.
  struct Buffers {
    multiedge::RemoteAddress pattern;
    multiedge::RemoteAddress rings;
  };

  void share_buffers(bool by_address);
  void listen();
  std::atomic<std::uint64_t>& count_of(multiedge::NodeId peer, Word word);
  std::span<std::byte> ring_from(std::size_t peer) const;
  std::size_t ring_offset(std::size_t sender, std::size_t receiver) const;
  multiedge::Handle accepted(multiedge::Handle handle);
  [[noreturn]] void throw_failure();

  multiedge::Job& job_;
  std::size_t self_;
  bool checks_;
  std::size_t ring_bytes_;
  Pages pattern_;
  Pages rings_;
  std::vector<Buffers> peers_;
  std::vector<std::atomic<std::uint64_t>> heard_;
  std::atomic<multiedge::Status> failure_ = multiedge::Status::ok;
  std::atomic<multiedge::NodeId> failed_peer_{};
  /// Last, so that its threads stop before what they use goes.
  multiedge::Endpoint endpoint_;
};

}  // namespace bench

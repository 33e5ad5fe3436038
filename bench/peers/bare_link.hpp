// Raw frames to one peer on one interface, as fast as PACKET_MMAP gives them. It shares no code
// with the transport, so that a flaw there cannot slow both sides of the comparison.
#pragma once

#include <linux/if_ether.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "system.hpp"

namespace bench {

class BareLink {
 public:
  using Mac = std::array<std::uint8_t, ETH_ALEN>;
  static constexpr std::size_t receive_slots = 512;
  static constexpr std::size_t most_batch = 32;

  /// It sends through a TX ring, or else gathers from the caller's memory with sendmmsg.
  BareLink(const std::string& interface, bool transmit_ring);
  ~BareLink();
  BareLink(const BareLink&) = delete;
  BareLink& operator=(const BareLink&) = delete;

  const Mac& address() const { return address_; }
  std::size_t mtu() const { return mtu_; }
  void aim_at(const Mac& peer);

  /// Sends up to `count` frames that each carry `payload`, and says how many the kernel took.
  std::size_t send(std::span<const std::byte> payload, std::size_t count);
  /// The length of the next frame's payload, which is not read. It never blocks.
  std::optional<std::size_t> receive();

 private:
  std::size_t send_from_ring(std::span<const std::byte> payload, std::size_t count);
  std::size_t send_gathering(std::span<const std::byte> payload, std::size_t count);
  std::byte* slot(std::size_t number) const;

  edgedsm::command::Descriptor socket_;
  Mac address_{};
  ethhdr header_{};
  std::size_t mtu_ = 0;
  std::size_t transmit_slots_;
  std::size_t slot_bytes_ = 0;
  /// The receive slots, then the transmit slots.
  std::span<std::byte> rings_;
  std::uint64_t received_ = 0;
  std::uint64_t sent_ = 0;
};

}  // namespace bench

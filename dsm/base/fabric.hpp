// The seam that hides the network: remote operations and messages.
#pragma once

#include <chrono>
#include <functional>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

using Duration = std::chrono::nanoseconds;
using multiedge::Flags;
using multiedge::Handle;
using multiedge::RemoteAddress;

/// Each call means what `multiedge::Endpoint` says of it. None waits, but `throttle`.
class Fabric {
 public:
  using ReadHook = std::function<void(std::uint64_t offset, std::uint64_t bytes)>;

  virtual ~Fabric() = default;

  virtual NodeId self() const = 0;
  virtual std::size_t nodes() const = 0;

  // Set-up.
  /// The hooks run before and after the bytes of a peer's read are copied, with no mutex between.
  virtual void add_region(multiedge::RegionId id, Bytes memory, ReadHook before_read,
                          ReadHook after_read) = 0;
  virtual void on_message(multiedge::HandlerId id,
                          std::function<void(NodeId, ConstBytes)> handler) = 0;
  virtual void on_lock(multiedge::LockEvents events) = 0;
  virtual void on_alarm(std::function<void()> handler) = 0;

  virtual Handle write(NodeId peer, RemoteAddress target, ConstBytes source, Flags flags) = 0;
  virtual Handle write_scatter(NodeId peer, RemoteAddress target, ConstBytes source,
                               std::span<const multiedge::Piece> pieces, Flags flags) = 0;
  virtual Handle write_masked(NodeId peer, RemoteAddress target, ConstBytes source,
                              std::span<const std::uint64_t> mask, Flags flags) = 0;
  virtual Handle read(NodeId peer, RemoteAddress source, Bytes destination, Flags flags) = 0;
  virtual Handle send(NodeId peer, multiedge::HandlerId handler, ConstBytes head, ConstBytes body,
                      Flags flags) = 0;
  virtual Handle request_lock(multiedge::LockId lock, Flags flags) = 0;
  virtual Handle pass_lock(multiedge::LockId lock, ConstBytes payload, Flags flags) = 0;
  virtual void set_alarm(Duration from_now) = 0;

  virtual multiedge::Status test(Handle handle) = 0;
  virtual void flush() = 0;
  virtual void glance() = 0;
  virtual void throttle() = 0;
  virtual multiedge::Statistics statistics() const = 0;
};

}  // namespace edgedsm

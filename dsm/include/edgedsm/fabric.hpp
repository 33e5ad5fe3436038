// The seam that hides the network: remote operations and messages.
#pragma once

#include <chrono>
#include <functional>

#include "multiedge/endpoint.hpp"

namespace edgedsm {

using Duration = std::chrono::nanoseconds;
using multiedge::Bytes;
using multiedge::ConstBytes;
using multiedge::Flags;
using multiedge::Handle;
using multiedge::index;
using multiedge::node_id;
using multiedge::NodeId;
using multiedge::RemoteAddress;

/// Add one to an operation's flags, and the statistics show its bytes under that cause. Answers to
/// remote reads count as pages, and operations with no cause as `other`.
namespace traffic {
inline constexpr multiedge::Flags other = multiedge::tagged(0);
inline constexpr multiedge::Flags page = multiedge::tagged(1);
inline constexpr multiedge::Flags diff = multiedge::tagged(2);
inline constexpr multiedge::Flags notice = multiedge::tagged(3);
inline constexpr multiedge::Flags lock = multiedge::tagged(4);
inline constexpr multiedge::Flags barrier = multiedge::tagged(5);
}  // namespace traffic

/// Each call means what `multiedge::Endpoint` says of it. Only `throttle` waits.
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
  /// The runtime has taken these two.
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
  virtual bool withdraw_lock(std::uint64_t key, NodeId holder) = 0;
  virtual bool drop_lock(multiedge::LockId lock) = 0;
  virtual void set_alarm(Duration from_now) = 0;

  virtual multiedge::Status test(Handle handle) = 0;
  virtual void flush() = 0;
  virtual void glance() = 0;
  virtual void throttle() = 0;
  virtual multiedge::Statistics statistics() const = 0;
};

}  // namespace edgedsm

// Takes the parts of other nodes' writes to all, however they come: by multicast, down the tree, or
// from their writer in place of lost ones. Each is stored once.
#pragma once

#include <bitset>

#include "node/peers.hpp"
#include "node/services.hpp"

namespace multiedge {

/// Any thread may call it.
class ToAllReceiver {
 public:
  ToAllReceiver(const Context& context, const Services& services, Peers& peers);
  ~ToAllReceiver();
  ToAllReceiver(const ToAllReceiver&) = delete;
  ToAllReceiver& operator=(const ToAllReceiver&) = delete;

  enum class Way : std::uint8_t { multicast, connection };
  /// `payload` is a `PartHead` and the bytes.
  void on_part(RemoteAddress target, ConstBytes payload, Way way);
  /// The writer has multicast all parts before `end`.
  void on_query(NodeId origin, std::uint32_t end, Time now);
  void count(NetworkCounters& counters) const;

 private:
  /// What is left to do for a part, once all before it have arrived.
  struct Arrival {
    RemoteAddress write_target;
    std::uint64_t write_bytes;
    std::uint8_t marks;
    Status status;
  };
  struct Writer {
    explicit Writer(Sequence first) : base(first), doubted_end(first) {}

    std::mutex mutex;
    Sequence base;  ///< the first part that has not arrived
    std::bitset<wire::max_window_parts> arrived;
    std::array<Arrival, wire::max_window_parts> arrivals;
    Status status = Status::ok;  ///< of the write that `base` is in, so far
    bool has_heard_multicast = false;
    /// Parts before `doubted_end` had been sent by this time.
    Time doubted_at{};
    Sequence doubted_end;
  };

  static std::size_t slot(Sequence part) { return part.low() % wire::max_window_parts; }
  Writer& writer(NodeId node);
  void relay(RemoteAddress target, const wire::PartHead& head, ConstBytes bytes);
  void retire(NodeId origin, Writer& from);
  void report(NodeId origin, const Writer& from, wire::PartsReport::Finding finding, Status status);

  const Context& context_;
  const Services& services_;
  Peers& peers_;
  /// A writer takes no memory until its first part has come.
  std::vector<std::atomic<Writer*>> writers_;
  std::atomic<std::uint64_t> relayed_parts_ = 0;
};

}  // namespace multiedge

// The lab's delay: a thread that holds each frame back on its way from the switch to its node.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "lab/netlink.hpp"
#include "link/system.hpp"
#include "system.hpp"

struct tpacket2_hdr;

namespace edgedsm::command {

/// The kernel puts each frame in one receive ring, with the time of its arrival. All frames wait
/// equally long, so the ring is also the queue: the thread sends the oldest when it is due.
class Relay {
 public:
  /// What it takes to wake a sleeping thread on an idle core. A frame is late if its delay is any
  /// shorter. For the same reason the thread spins through this last part of each wait.
  static constexpr std::chrono::microseconds shortest_delay{20};

  struct Destination {
    int index;           ///< of the interface that leads to the node
    MacAddress station;  ///< the node's own address, whose broadcasts are not sent back to it
  };
  struct Plan {
    std::chrono::nanoseconds delay;
    std::size_t mtu;
    /// How many frames may have to be held at once.
    std::size_t frames;
    /// What arrives at the interface with index `first_source + i` goes to `destinations[i]`.
    int first_source;
    std::vector<Destination> destinations;
  };

  /// Acts on the network namespace that the process is in now.
  explicit Relay(Plan plan);
  ~Relay() { stop(); }
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  /// Ends the thread. Says in what way the relay has failed to keep its plan, or nothing.
  std::string finish();

 private:
  void open_ring();
  void run();
  tpacket2_hdr& slot(std::size_t number) const;
  void await_frame() const;
  void hold(const tpacket2_hdr& frame);
  void forward(const tpacket2_hdr& frame) const;
  void stop();

  const Plan plan_;
  Descriptor receiver_;
  Descriptor sender_;
  Descriptor stop_bell_;
  std::size_t slot_bytes_ = 0;
  std::size_t slots_ = 0;
  std::unique_ptr<multiedge::Mapping> ring_;

  std::uint64_t frames_ = 0;
  std::chrono::nanoseconds lateness_{};  ///< summed over the frames
  std::atomic<bool> stopped_ = false;
  std::thread thread_;
};

}  // namespace edgedsm::command

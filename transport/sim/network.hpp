// A switched network in virtual time, which misbehaves as its seed decides.
#pragma once

#include <queue>

#include "core/pool.hpp"
#include "core/units.hpp"
#include "link/link.hpp"
#include "link/output_queue.hpp"

namespace multiedge {

/// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}
  std::uint64_t next() {
    std::uint64_t value = state_ += 0x9E3779B97F4A7C15;
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
    value = (value ^ value >> 27) * 0x94D049BB133111EB;
    return value ^ value >> 31;
  }
  std::uint64_t below(std::uint64_t end) { return next() % end; }
  Time up_to(Time most) { return Time(below(static_cast<std::uint64_t>(most.count()) + 1)); }
  /// From 0 up to, but not including, 1.
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  bool chance(double odds) { return odds > 0 && fraction() < odds; }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::uint64_t state_;
};

/// A switch with a port for every node.
struct SimulatedRail {
  double gigabits_per_second = 10;
  Time latency = 5us;
  std::size_t switch_buffer_bytes = std::size_t{1}
                                    << 40;  ///< for each port; frames beyond it are lost
  std::size_t send_buffer_bytes = std::size_t{1}
                                  << 40;  ///< for each node; frames beyond it must wait

  double bits_per_second() const { return gigabits_per_second * 1e9; }
  /// From a node to the switch, and from the switch to a node.
  OutputQueue uplink() const { return {bits_per_second(), send_buffer_bytes}; }
  OutputQueue downlink() const { return {bits_per_second(), switch_buffer_bytes}; }
};

/// For a time, a rail loses every frame longer than `passes_bytes`.
struct Cut {
  std::size_t rail = 0;
  Time from{};
  Time to = never;
  std::size_t passes_bytes = 0;
  std::size_t only_from = max_nodes;  ///< a sender, or `max_nodes` for all
};

/// Frames from one node to another take longer, so that news of them can come first by a third.
struct SlowPath {
  NodeId from;
  NodeId to;
  Time extra;
};

struct NetworkPlan {
  std::vector<SimulatedRail> rails{{}, {}};
  std::size_t ring_frames = 4096;
  Runs runs = Runs::off;
  std::size_t ring_runs = 64;      ///< slots for runs that arrive whole
  Time runs_dropped_from = never;  ///< as by a firewall that lets only raw frames pass
  bool drops_multicast = false;
  // The chances for each frame, or for each run that crosses whole.
  double loss = 0;
  double duplication = 0;
  double corruption = 0;
  double delay = 0;  ///< of being held up, by as much as `longest_delay`, and overtaken on its rail
  Time longest_delay{};
  std::vector<Cut> cuts{};
  std::vector<SlowPath> slow_paths{};
};

class SimulatedNetwork {
 public:
  SimulatedNetwork(Pool& pool, NetworkPlan plan, std::size_t nodes, std::uint64_t seed);
  ~SimulatedNetwork();
  SimulatedNetwork(const SimulatedNetwork&) = delete;
  SimulatedNetwork& operator=(const SimulatedNetwork&) = delete;

  NetworkPlan& plan() { return plan_; }
  Link& link(NodeId node, std::size_t rail);
  bool has_frames(NodeId node) const { return waiting_frames_[index(node)] != 0; }
  /// Puts a frame straight into a link's ring.
  void inject(NodeId node, std::size_t rail, ConstBytes frame);

  Time now() const { return now_; }
  Time next_event() const { return events_.empty() ? never : events_.top().at; }
  void advance_to(Time time);

 private:
  class Port;
  struct Event {
    Time at;
    std::uint64_t order;
    Port* to;
    Bytes frame;
    bool switched;
    std::size_t run_frame_bytes;  ///< unless zero, `frame` is a run of frames of this size
    bool operator<(const Event& other) const {
      return at != other.at ? at > other.at : order > other.order;
    }
  };

  Port& port(NodeId node, std::size_t rail);
  Bytes copy(ConstBytes frame);
  void discard(ConstBytes frame) {
    pool_.release(const_cast<std::byte*>(frame.data()), frame.size());
  }
  /// From the sender to the switch, and from there on.
  void launch(Port& from, NodeId to, Bytes frame, std::size_t run_frame_bytes);
  void forward(Port& from, Port& to, Bytes frame, std::size_t run_frame_bytes);
  void cross_switch(const Event& event);

  Pool& pool_;
  NetworkPlan plan_;
  Random random_;
  Time now_ = 1s;
  std::uint64_t events_made_ = 0;
  std::priority_queue<Event> events_;
  std::vector<std::unique_ptr<Port>> ports_;
  std::vector<std::size_t> waiting_frames_;
};

}  // namespace multiedge

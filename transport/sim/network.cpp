#include "sim/network.hpp"

#include <algorithm>

#include "core/invariant.hpp"

namespace multiedge {

class SimulatedNetwork::Port final : public Link {
 public:
  Port(SimulatedNetwork& network, NodeId owner, std::size_t number)
      : node(owner), rail(number), network_(network) {
    // Frames can arrive while a node that is run on a fiber is in the middle of a batch.
    ring_.reserve(network.plan_.ring_frames);
    facts_ = {.type = "simulated",
              .overhead_bytes = ethernet_header_bytes,
              .capacity_frames = network.plan_.ring_frames,
              .runs = network.plan_.runs};
  }
  ~Port() override { release(ring_.size()); }

  void connect(std::span<const LinkAddress> /*nodes*/) override {}
  Sent send(std::span<const Frame> frames) override {
    for (std::size_t i = 0; i < frames.size(); ++i) {
      if (is_full()) return {i, Obstacle::buffer_full};
      launch(frames.subspan(i, 1));
    }
    return {frames.size(), Obstacle::none};
  }
  Sent send_run(std::span<const Frame> frames) override {
    for (const Frame& frame : frames) {
      invariant(frame.to == frames.front().to && frame.bytes() <= frames.front().bytes() &&
                    (frame.bytes() == frames.front().bytes() || &frame == &frames.back()),
                "a NIC can cut a run at equal distances");
    }
    invariant(frames.size() >= 2 && frames.size() <= wire::max_run_frames &&
                  bytes_of_run(frames) <= wire::max_run_bytes,
              "a run is within the kernel's limits");
    if (is_full()) return {0, Obstacle::buffer_full};
    if (network_.now_ >= network_.plan_.runs_dropped_from) return {frames.size(), Obstacle::none};
    const std::size_t step = facts_.runs == Runs::whole ? frames.size() : 1;
    for (std::size_t i = 0; i < frames.size(); i += step) launch(frames.subspan(i, step));
    return {frames.size(), Obstacle::none};
  }
  Received receive() override {
    return {std::span(ring_).first(std::min(ring_.size(), batch_frames)),
            ring_.size() < batch_frames};
  }
  void release(std::size_t frames) override {
    for (const ConstBytes frame : std::span(ring_).first(frames)) network_.discard(frame);
    ring_.erase(ring_.begin(), ring_.begin() + static_cast<std::ptrdiff_t>(frames));
    network_.waiting_frames_[index(node)] -= frames;
    released_frames_ += frames;
    std::erase_if(run_ends_, [&](std::size_t end) { return end <= released_frames_; });
  }
  bool has_frames() override { return !ring_.empty(); }
  bool check() override { return true; }
  std::uint64_t kernel_drops() override { return drops_; }

  void deliver(ConstBytes frame) {
    if (ring_.size() == network_.plan_.ring_frames) {
      ++drops_;
      return network_.discard(frame);
    }
    ring_.push_back(frame);
    ++network_.waiting_frames_[index(node)];
  }

  void deliver_run(ConstBytes run, std::size_t frame_bytes) {
    if (run_ends_.size() == network_.plan_.ring_runs) {
      ++drops_;
    } else {
      for (std::size_t at = 0; at < run.size(); at += frame_bytes) {
        deliver(network_.copy(run.subspan(at, std::min(frame_bytes, run.size() - at))));
      }
      run_ends_.push_back(released_frames_ + ring_.size());
    }
    network_.discard(run);
  }

  const NodeId node;
  const std::size_t rail;
  Time uplink_free_at{};
  Time downlink_free_at{};

 private:
  bool is_full() const {
    return !network_.plan_.rails[rail].uplink().has_room(uplink_free_at, network_.now_);
  }
  /// As one packet.
  void launch(std::span<const Frame> frames) {
    const std::size_t bytes = bytes_of_run(frames);
    const Bytes packet(static_cast<std::byte*>(network_.pool_.allocate(bytes)), bytes);
    for (std::byte* end = packet.data(); const Frame& frame : frames)
      end += flatten(end, {}, frame);
    network_.launch(*this, frames.front().to, packet,
                    frames.size() > 1 ? frames.front().bytes() : 0);
  }

  SimulatedNetwork& network_;
  std::size_t released_frames_ = 0;
  /// For each run that has a slot, the value of `released_frames_` that frees it.
  std::vector<std::size_t> run_ends_;
  std::vector<ConstBytes> ring_;
  std::uint64_t drops_ = 0;
};

SimulatedNetwork::SimulatedNetwork(Pool& pool, NetworkPlan plan, std::size_t nodes,
                                   std::uint64_t seed)
    : pool_(pool), plan_(std::move(plan)), random_(seed), waiting_frames_(nodes) {
  for (std::size_t node = 0; node < nodes; ++node) {
    for (std::size_t rail = 0; rail < plan_.rails.size(); ++rail) {
      ports_.push_back(std::make_unique<Port>(*this, node_id(node), rail));
    }
  }
}

SimulatedNetwork::~SimulatedNetwork() {
  for (; !events_.empty(); events_.pop()) discard(events_.top().frame);
  ports_.clear();
}

SimulatedNetwork::Port& SimulatedNetwork::port(NodeId node, std::size_t rail) {
  return *ports_[index(node) * plan_.rails.size() + rail];
}

Link& SimulatedNetwork::link(NodeId node, std::size_t rail) { return port(node, rail); }

Bytes SimulatedNetwork::copy(ConstBytes frame) {
  const Bytes made(static_cast<std::byte*>(pool_.allocate(frame.size())), frame.size());
  wire::put(made.data(), frame);
  return made;
}

void SimulatedNetwork::inject(NodeId node, std::size_t rail, ConstBytes frame) {
  port(node, rail).deliver(copy(frame));
}

void SimulatedNetwork::launch(Port& from, NodeId to, Bytes frame, std::size_t run_frame_bytes) {
  plan_.rails[from.rail].uplink().pass(from.uplink_free_at, now_, frame.size());
  if (to != all_nodes) return forward(from, port(to, from.rail), frame, run_frame_bytes);
  for (std::size_t node = 0; node < waiting_frames_.size() && !plan_.drops_multicast; ++node) {
    if (node_id(node) == from.node) continue;
    forward(from, port(node_id(node), from.rail), copy(frame), run_frame_bytes);
  }
  discard(frame);
}

void SimulatedNetwork::forward(Port& from, Port& to, Bytes frame, std::size_t run_frame_bytes) {
  const Time at = from.uplink_free_at;
  const auto stops_frame = [&](const Cut& cut) {
    return cut.rail == from.rail && at >= cut.from && at < cut.to &&
           (run_frame_bytes != 0 ? run_frame_bytes : frame.size()) > cut.passes_bytes &&
           (cut.only_from == max_nodes || cut.only_from == index(from.node));
  };
  if (random_.chance(plan_.loss) || std::ranges::any_of(plan_.cuts, stops_frame)) {
    return discard(frame);
  }
  if (random_.chance(plan_.duplication)) {
    events_.push({at + random_.up_to(plan_.longest_delay), events_made_++, &to, copy(frame), false,
                  run_frame_bytes});
  }
  if (random_.chance(plan_.corruption)) {
    frame[random_.below(frame.size())] ^= static_cast<std::byte>(1 + random_.below(255));
  }
  Time extra{};
  for (const SlowPath& path : plan_.slow_paths) {
    if (path.from == from.node && path.to == to.node) extra += path.extra;
  }
  events_.push({at + extra, events_made_++, &to, frame, false, run_frame_bytes});
}

void SimulatedNetwork::cross_switch(const Event& event) {
  const SimulatedRail& rail = plan_.rails[event.to->rail];
  Time& free_at = event.to->downlink_free_at;
  if (!rail.downlink().admits(free_at, event.at, event.frame.size(), random_.fraction())) {
    return discard(event.frame);
  }
  const Time left = rail.downlink().pass(free_at, event.at, event.frame.size());
  const Time delay = random_.chance(plan_.delay) ? random_.up_to(plan_.longest_delay) : Time();
  events_.push({left + rail.latency + delay, events_made_++, event.to, event.frame, true,
                event.run_frame_bytes});
}

void SimulatedNetwork::advance_to(Time time) {
  while (next_event() <= time) {
    const Event event = events_.top();
    events_.pop();
    if (event.switched && event.run_frame_bytes != 0) {
      event.to->deliver_run(event.frame, event.run_frame_bytes);
    } else if (event.switched) {
      event.to->deliver(event.frame);
    } else {
      cross_switch(event);
    }
  }
  now_ = time;
}

}  // namespace multiedge

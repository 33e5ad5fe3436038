#include "virtual/virtual_link.hpp"

#include "link/output_queue.hpp"
#include "link/run_headers.hpp"
#include "virtual/thread_clock.hpp"
#include "virtual/wire.hpp"

namespace multiedge::virtual_time {
namespace {

/// Copying frames to and from the board is the simulation's work. In its place the caller is
/// charged what the kernel would take.
class VirtualLink final : public Link {
 public:
  VirtualLink(std::size_t number, bool has_runs)
      : number_(static_cast<SourceId>(number)), wire_(board_, seat.node, number) {
    facts_ = {.type = "virtual",
              .address = seat.node,
              .frame_bytes = board_.plan().frame_bytes,
              .overhead_bytes = ethernet_header_bytes,
              .capacity_frames = board_.plan().ring_frames,
              .can_multicast = true};
    if (has_runs) {
      // A run is charged as one packet, and its frames then cross the wire one by one.
      facts_.runs = Runs::cut;
      facts_.run_overhead_bytes = ip_and_udp_bytes;
      facts_.frame_bytes -= ip_and_udp_bytes;
    }
    descriptors_ = {static_cast<int>(number)};
  }

  void connect(std::span<const LinkAddress> /*nodes*/) override {}

  Sent send(std::span<const Frame> frames) override { return send_packets(frames, 1); }
  Sent send_run(std::span<const Frame> frames) override {
    return send_packets(frames, frames.size());
  }

  Received receive() override {
    if (released_ == count_ && has_frames()) take_batch();
    // All frames of a batch have the same headers.
    std::size_t end = released_;
    while (end < count_ && came_in_run_[end] == came_in_run_[released_]) ++end;
    return {.frames = std::span(frames_).subspan(released_, end - released_),
            .drained = end == count_ && count_ < batch_frames,
            .had_run_headers = end != released_ && came_in_run_[released_]};
  }

  void release(std::size_t frames) override { released_ += frames; }

  bool has_frames() override {
    if (released_ != count_) return true;
    // Without the lock: a frame that is added meanwhile arrives after the caller's horizon.
    const std::atomic_ref ready_at(board_.node(seat.node).sources[number_].ready_at);
    return ready_at.load(std::memory_order_relaxed) <= ThreadClock::needed().time();
  }

  bool check() override { return true; }
  std::uint64_t kernel_drops() override { return wire_.counters().ring_drops; }

 private:
  Sent send_packets(std::span<const Frame> frames, std::size_t frames_each) {
    const Plan& plan = board_.plan();
    ThreadClock& clock = ThreadClock::needed();
    const ThreadClock::Inside inside(clock);
    Scheduler scheduler(board_, seat.node);
    const bool is_run = frames_each > 1;
    for (std::size_t sent = 0; sent < frames.size(); sent += frames_each) {
      if (!wire_.has_room(clock.time())) return {sent, Obstacle::buffer_full};
      const std::span<const Frame> packet = frames.subspan(sent, frames_each);
      const NodeId to = packet.front().to;
      bool wakes = false;
      for_each_receiver(plan, seat.node, to, [&](std::size_t node) {
        wakes = wakes || scheduler.has_sleeper(node, number_);
      });
      clock.charge(is_run ? plan.machine.to_send_run(packet.size(), bytes_of_run(packet))
                          : plan.machine.to_send(packet.front().bytes(), sent == 0));
      for (const Frame& frame : packet) wire_.send(frame, is_run, clock.here());
      clock.lower_horizon(clock.time() + plan.delay + plan.lookahead());
      if (wakes) clock.charge(from_seconds(plan.machine.send_wake));
      for_each_receiver(plan, seat.node, to, [&](std::size_t node) { scheduler.refresh(node); });
    }
    // Others may be waiting for this thread to get as far as its frames.
    clock.show(scheduler);
    return {frames.size(), Obstacle::none};
  }

  void take_batch() {
    ThreadClock& clock = ThreadClock::needed();
    const ThreadClock::Inside inside(clock);
    Scheduler scheduler(board_, seat.node);
    for (const Wire::Slot slot : std::span(slots_).first(count_)) wire_.release(slot);
    scheduler.latch(seat.node, clock.time());
    const Machine& machine = board_.plan().machine;
    double seconds = machine.receive_call;
    for (count_ = released_ = 0; count_ < batch_frames; ++count_) {
      const std::optional<Wire::Arrived> arrived = wire_.take(clock.time());
      if (!arrived) break;
      slots_[count_] = arrived->slot;
      frames_[count_] = arrived->frame;
      came_in_run_[count_] = arrived->came_in_run;
      seconds += machine.seconds_to_receive(arrived->frame.size(), arrived->came_in_run);
    }
    if (count_ != 0) clock.charge(from_seconds(seconds));
    clock.show(scheduler);
  }

  const Board& board_ = *seat.board;
  const SourceId number_;
  Wire wire_;
  /// The batch in hand. Its slots go back when the next is taken.
  std::array<Wire::Slot, batch_frames> slots_{};
  std::array<ConstBytes, batch_frames> frames_{};
  std::array<bool, batch_frames> came_in_run_{};
  std::size_t count_ = 0;
  std::size_t released_ = 0;
};

}  // namespace

std::unique_ptr<Link> open_virtual_link(std::size_t number, bool has_runs) {
  return std::make_unique<VirtualLink>(number, has_runs);
}

}  // namespace multiedge::virtual_time

#include "virtual/virtual_link.hpp"

#include "virtual/thread_clock.hpp"
#include "virtual/wire.hpp"

namespace multiedge::virtual_time {
namespace {

/// Copying frames to and from the board is the simulation's work. In its place the caller is
/// charged what the kernel would take.
class VirtualLink final : public Link {
 public:
  explicit VirtualLink(std::size_t number)
      : number_(static_cast<SourceId>(number)), wire_(board_, seat.node, number) {
    facts_ = {.type = "virtual",
              .address = seat.node,
              .frame_bytes = board_.plan().frame_bytes,
              .overhead_bytes = ethernet_header_bytes,
              .capacity_frames = board_.plan().ring_frames};
    descriptors_ = {static_cast<int>(number)};
  }

  void connect(std::span<const LinkAddress> /*nodes*/) override {}

  Sent send(std::span<const Frame> frames) override {
    const Machine& machine = board_.plan().machine;
    ThreadClock& clock = ThreadClock::needed();
    const ThreadClock::Inside inside(clock);
    Scheduler scheduler(board_, seat.node);
    for (std::size_t sent = 0; sent < frames.size(); ++sent) {
      if (!wire_.has_room(clock.time())) return {sent, Obstacle::buffer_full};
      const Frame& frame = frames[sent];
      const bool wakes = scheduler.has_sleeper(index(frame.to), number_);
      clock.charge(machine.to_send(frame.bytes(), sent == 0));
      wire_.send(frame, clock.here());
      clock.lower_horizon(clock.time() + board_.plan().delay + board_.plan().lookahead());
      if (wakes) clock.charge(from_seconds(machine.send_wake));
      scheduler.refresh(index(frame.to));
    }
    // Others may be waiting for this thread to get as far as its frames.
    clock.show(scheduler);
    return {frames.size(), Obstacle::none};
  }

  Received receive() override {
    if (released_ == count_ && has_frames()) take_batch();
    return {std::span(frames_).subspan(released_, count_ - released_), count_ < batch_frames};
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
  void take_batch() {
    ThreadClock& clock = ThreadClock::needed();
    const ThreadClock::Inside inside(clock);
    Scheduler scheduler(board_, seat.node);
    for (const Wire::Slot slot : std::span(slots_).first(count_)) wire_.release(slot);
    scheduler.latch(seat.node, clock.time());
    std::size_t bytes = 0;
    for (count_ = released_ = 0; count_ < batch_frames; ++count_) {
      const std::optional<Wire::Arrived> arrived = wire_.take(clock.time());
      if (!arrived) break;
      slots_[count_] = arrived->slot;
      frames_[count_] = arrived->frame;
      bytes += arrived->frame.size();
    }
    if (count_ != 0) clock.charge(board_.plan().machine.to_receive(count_, bytes));
    clock.show(scheduler);
  }

  const Board& board_ = *seat.board;
  const SourceId number_;
  Wire wire_;
  /// The batch in hand. Its slots go back when the next is taken.
  std::array<Wire::Slot, batch_frames> slots_{};
  std::array<ConstBytes, batch_frames> frames_{};
  std::size_t count_ = 0;
  std::size_t released_ = 0;
};

}  // namespace

std::unique_ptr<Link> open_virtual_link(std::size_t number) {
  return std::make_unique<VirtualLink>(number);
}

}  // namespace multiedge::virtual_time

#include "link/sealed.hpp"

#include <algorithm>
#include <bitset>
#include <deque>
#include <mutex>

#include "link/cipher.hpp"
#include "wire/format.hpp"

namespace multiedge {
namespace {

constexpr std::uint16_t sealed_magic = 0x534D;  // "MS"
constexpr std::size_t seal_bytes = seal_head_bytes + seal_tag_bytes;

/// In the clear, and authenticated. Its last twelve bytes are the nonce: a key belongs to one
/// source and rail, and `count` to one destination, so no two frames have both in common.
struct Head {
  std::uint16_t magic = sealed_magic;
  std::uint16_t length = 0;  ///< of the ciphertext
  std::uint16_t source = 0;
  std::uint16_t destination = 0;
  std::uint64_t count = 0;
};
static_assert(sizeof(Head) == seal_head_bytes);
static_assert(offsetof(Head, source) + Cipher::nonce_bytes == sizeof(Head));
static_assert(Cipher::tag_bytes == seal_tag_bytes);

/// Lets each count pass once. One that is too late to tell is refused, and its frame sent again.
class ReplayWindow {
 public:
  bool is_fresh(std::uint64_t count) const {
    return count >= next_ || (next_ - count <= size && !seen_[count % size]);
  }
  void mark(std::uint64_t count) {
    if (count >= next_ + size) {
      seen_.reset();
      next_ = count;
    }
    for (; next_ <= count; ++next_) seen_[next_ % size] = false;
    seen_[count % size] = true;
  }

 private:
  /// Both lanes' windows and their reports fit, so one receive queue may lag far behind another.
  static constexpr std::size_t size = 4 * wire::max_window_frames;
  std::uint64_t next_ = 0;
  std::bitset<size> seen_;
};

/// The counts that a link has taken from each source, through any of its inlets.
struct Replays {
  std::mutex mutex;
  /// For the frames to this node, and for those to all.
  std::vector<std::array<ReplayWindow, 2>> windows;
};

/// Decrypts frames where they lie: every link receives into memory that this process may write.
class SealedInlet final : public Inlet {
 public:
  SealedInlet(Inlet& inner, std::uint16_t self, Replays& replays)
      : inner_(inner), self_(self), replays_(replays), opened_(most_received_frames) {
    descriptors_.assign(inner.descriptors().begin(), inner.descriptors().end());
  }

  void add_source(const Key& key) { openers_.push_back(make_cipher(key)); }

  Received receive() override {
    if (!batch_.frames.empty()) return batch_;
    Received batch = inner_.receive();
    if (batch.frames.empty()) return batch;
    const auto opened = std::span(opened_).first(batch.frames.size());
    std::ranges::transform(batch.frames, opened.begin(),
                           [&](ConstBytes frame) { return open(frame); });
    drop_replays(opened);
    batch.frames = opened;
    batch_ = {.frames = opened, .drained = false, .had_run_headers = batch.had_run_headers};
    return batch;
  }

  void release(std::size_t frames) override {
    batch_.frames = batch_.frames.subspan(frames);
    inner_.release(frames);
  }
  bool has_frames() override { return inner_.has_frames(); }

 private:
  ConstBytes open(ConstBytes frame) {
    if (frame.size() < seal_bytes) return {};
    const auto head = wire::load<Head>(frame.data());
    const bool is_for_this_node =
        head.destination == self_ || NodeId{head.destination} == all_nodes;
    if (head.magic != sealed_magic || !is_for_this_node || head.source >= openers_.size() ||
        head.length > frame.size() - seal_bytes) {
      return {};
    }
    const Bytes text(const_cast<std::byte*>(frame.data()) + sizeof head, head.length);
    return openers_[head.source]->decrypt(frame.first(sizeof head), text) ? text : Bytes();
  }

  void drop_replays(std::span<ConstBytes> texts) {
    const std::lock_guard lock(replays_.mutex);
    for (ConstBytes& text : texts) {
      if (text.empty()) continue;
      const auto head = wire::load<Head>(text.data() - sizeof(Head));
      ReplayWindow& window = replays_.windows[head.source][head.destination == self_ ? 0 : 1];
      if (window.is_fresh(head.count)) {
        window.mark(head.count);
      } else {
        text = {};
      }
    }
  }

  Inlet& inner_;
  const std::uint16_t self_;
  Replays& replays_;
  std::vector<std::unique_ptr<Cipher>> openers_;
  std::vector<ConstBytes> opened_;
  Received batch_{};  ///< what is left of the last one
};

class SealedLink final : public Link {
 public:
  SealedLink(std::unique_ptr<Link> inner, const Key& key, NodeId self, std::size_t rail)
      : inner_(std::move(inner)),
        key_(key),
        self_(static_cast<std::uint16_t>(index(self))),
        rail_(rail),
        sealer_(make_cipher(derive(key, Purpose::cipher, self_, rail))),
        room_(batch_frames * wire::max_frame_bytes) {
    stand_for(*inner_);
    facts_.frame_bytes -= std::min(facts_.frame_bytes, seal_bytes);
    facts_.overhead_bytes += seal_bytes;
    facts_.envelope_bytes += seal_bytes;
    facts_.checksum = wire::Checksum::none;
    inlets_.emplace_back(*inner_, self_, replays_);
    for (Inlet*& inlet : more_inlets_) inlet = &inlets_.emplace_back(*inlet, self_, replays_);
  }

  void connect(std::span<const LinkAddress> nodes) override {
    inner_->connect(nodes);
    // A count must never pass twice under its key, so what is there stays.
    for (std::size_t source = replays_.windows.size(); source < nodes.size(); ++source) {
      replays_.windows.emplace_back();
      const Key key = derive(key_, Purpose::cipher, source, rail_);
      for (SealedInlet& inlet : inlets_) inlet.add_source(key);
    }
  }

  void join(LinkAddress group) override { inner_->join(group); }

  /// A frame that is offered again, or sent again, is sealed anew under a new count.
  Sent send(std::span<const Frame> frames) override {
    const std::span<const Frame> sealed = seal(frames.first(std::min(frames.size(), burst_)));
    if (sealed.empty()) return {0, Obstacle::refused};
    const Sent sent = inner_->send(sealed);
    // A full link would otherwise have a whole batch encrypted for each frame that it takes.
    burst_ = sent.frames < sealed.size() ? sent.frames + 1 : std::min(2 * burst_, batch_frames);
    return sent;
  }

  Sent send_run(std::span<const Frame> frames) override {
    const std::span<const Frame> sealed = seal(frames);
    return sealed.size() == frames.size() ? inner_->send_run(sealed) : Sent{0, Obstacle::refused};
  }

  Received receive() override { return inlets_.front().receive(); }
  void release(std::size_t frames) override { inlets_.front().release(frames); }
  bool has_frames() override { return inner_->has_frames(); }
  bool check() override { return inner_->check(); }
  std::uint64_t kernel_drops() override { return inner_->kernel_drops(); }

 private:
  /// Seals frames until one fails. They lie end to end, so the kernel takes a run in one piece.
  std::span<const Frame> seal(std::span<const Frame> frames) {
    std::byte* start = room_.data();
    std::size_t count = 0;
    for (const Frame& frame : frames) {
      if (frame.bytes() > facts_.frame_bytes) break;
      const Head head{.length = static_cast<std::uint16_t>(frame.bytes()),
                      .source = self_,
                      .destination = static_cast<std::uint16_t>(index(frame.to)),
                      .count = counts_[destination(frame.to)]++};
      const ConstBytes clear = wire::bytes_of(head);
      if (!sealer_->encrypt(clear, frame.parts, wire::put(start, clear))) break;
      sealed_[count++] = {frame.to, {ConstBytes(start, head.length + seal_bytes)}};
      start += head.length + seal_bytes;
    }
    return std::span(sealed_).first(count);
  }

  std::unique_ptr<Link> inner_;
  Key key_;
  std::uint16_t self_;
  std::size_t rail_;

  std::unique_ptr<Cipher> sealer_;
  std::array<std::uint64_t, max_destinations> counts_{};
  std::vector<std::byte> room_;
  std::array<Frame, wire::max_run_frames> sealed_{};
  std::size_t burst_ = batch_frames;

  Replays replays_;
  std::deque<SealedInlet> inlets_;
};

}  // namespace

std::unique_ptr<Link> seal_link(std::unique_ptr<Link> inner, const Key& key, NodeId self,
                                std::size_t rail) {
  return std::make_unique<SealedLink>(std::move(inner), key, self, rail);
}

}  // namespace multiedge

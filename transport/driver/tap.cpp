#include "driver/tap.hpp"

#include <chrono>

#include "wire/format.hpp"

namespace multiedge {
namespace {

class Tap final : public Link {
 public:
  Tap(std::unique_ptr<Link> link, std::size_t number, Job& job)
      : link_(std::move(link)), number_(static_cast<std::uint16_t>(number)), job_(job) {
    stand_for(*link_);
  }

  Sent send(std::span<const Frame> frames) override { return capture(frames, &Link::send); }
  Sent send_run(std::span<const Frame> frames) override { return capture(frames, &Link::send_run); }

  void connect(std::span<const LinkAddress> nodes) override { link_->connect(nodes); }
  void join(LinkAddress group) override { link_->join(group); }
  Received receive() override { return link_->receive(); }
  void release(std::size_t frames) override { link_->release(frames); }
  bool has_frames() override { return link_->has_frames(); }
  bool check() override { return link_->check(); }
  std::uint64_t kernel_drops() override { return link_->kernel_drops(); }

 private:
  Sent capture(std::span<const Frame> frames, Sent (Link::*send_them)(std::span<const Frame>)) {
    // Copied first: once a frame has left it may be acknowledged, and its bytes used again.
    std::array<ConstBytes, wire::max_run_frames> copies;
    std::byte* end = room_.data();
    for (std::size_t at = 0; at < frames.size(); ++at) {
      const Bytes copy(end, flatten(end, {}, frames[at]));
      if (facts_.checksum == wire::Checksum::none) add_checksum(copy);
      copies[at] = copy;
      end += copy.size();
    }
    // The time is taken before sending too, so that no answer is stamped earlier than its request.
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    const Sent sent = (*link_.*send_them)(frames);
    for (std::size_t at = 0; at < sent.frames; ++at) {
      const CapturedFrame head{now.count(), static_cast<std::uint16_t>(frames[at].to), number_};
      job_.post(Feed::capture, std::array{wire::bytes_of(head), copies[at]});
    }
    return sent;
  }

  /// A capture shows an encrypted frame as it would be in the clear.
  static void add_checksum(Bytes frame) {
    auto header = wire::load<wire::Header>(frame.data());
    wire::seal(header, frame.first(header.length).subspan(sizeof header), {});
    wire::put(frame.data(), wire::bytes_of(header));
  }

  std::unique_ptr<Link> link_;
  std::uint16_t number_;
  Job& job_;
  std::array<std::byte, batch_frames * wire::max_frame_bytes> room_{};
};

}  // namespace

std::unique_ptr<Link> tap_if_wanted(std::unique_ptr<Link> link, std::size_t number, Job& job) {
  if (!job.wants(Feed::capture)) return link;
  return std::make_unique<Tap>(std::move(link), number, job);
}

}  // namespace multiedge

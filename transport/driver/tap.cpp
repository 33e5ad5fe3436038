#include "driver/tap.hpp"

#include <chrono>

#include "wire/format.hpp"

namespace multiedge {
namespace {

class Tap final : public Link {
 public:
  Tap(std::unique_ptr<Link> link, std::size_t number, Job& job)
      : link_(std::move(link)), number_(static_cast<std::uint16_t>(number)), job_(job) {
    facts_ = link_->facts();
  }

  Sent send(std::span<const Frame> frames) override {
    // Copied first: once a frame has left it may be acknowledged, and its bytes used again.
    std::array<ConstBytes, batch_frames> copies;
    std::byte* end = room_.data();
    for (std::size_t at = 0; at < frames.size(); ++at) {
      std::byte* const begin = end;
      for (const ConstBytes part : frames[at].parts) end = wire::put(end, part);
      copies[at] = {begin, end};
    }
    // The time is taken before sending too, so that no answer is stamped earlier than its request.
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    const Sent sent = link_->send(frames);
    for (std::size_t at = 0; at < sent.frames; ++at) {
      const CapturedFrame head{now.count(), static_cast<std::uint16_t>(frames[at].to), number_};
      job_.post(Feed::capture, std::array{wire::bytes_of(head), copies[at]});
    }
    return sent;
  }

  void connect(std::span<const LinkAddress> nodes) override { link_->connect(nodes); }
  Received receive() override { return link_->receive(); }
  void release(std::size_t frames) override { link_->release(frames); }
  bool has_frames() override { return link_->has_frames(); }
  bool check() override { return link_->check(); }
  std::uint64_t kernel_drops() override { return link_->kernel_drops(); }

 private:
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

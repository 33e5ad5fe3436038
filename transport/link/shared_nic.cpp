#include "link/shared_nic.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include <algorithm>

#include "link/system.hpp"

namespace multiedge {
namespace {

class SharedNic final : public Link {
 public:
  SharedNic(std::unique_ptr<Link> nic, std::unique_ptr<Link> loop, std::vector<LinkAddress> mates)
      : nic_(std::move(nic)),
        loop_(std::move(loop)),
        mates_(std::move(mates)),
        either_(epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll instance"),
        frames_(most_received_frames) {
    for (const Link* link : {nic_.get(), loop_.get()}) {
      epoll_event event{.events = EPOLLIN};
      checked(epoll_ctl(either_.get(), EPOLL_CTL_ADD, link->facts().descriptor, &event),
              "cannot watch a link");
    }
    loop_->connect(mates_);
    facts_ = nic_->facts();
    facts_.descriptor = either_.get();
    // Each node's socket gets a copy of every frame for the NIC.
    const std::size_t sharers = mates_.size() - std::ranges::count(mates_, 0U);
    facts_.capacity_frames =
        std::min(facts_.capacity_frames / sharers, loop_->facts().capacity_frames);
  }

  void connect(std::span<const LinkAddress> nodes) override { nic_->connect(nodes); }

  Sent send(std::span<const Frame> frames) override {
    Link& way = way_to(frames.front().to);
    std::size_t count = 1;
    while (count < frames.size() && &way_to(frames[count].to) == &way) ++count;
    return way.send(frames.first(count));
  }

  Received receive() override {
    if (!waiting_.empty()) return {waiting_, false};
    const Received far = nic_->receive();
    const Received near = loop_->receive();
    const auto end = std::ranges::copy(far.frames, frames_.begin()).out;
    const std::size_t near_count = std::min<std::size_t>(near.frames.size(), frames_.end() - end);
    std::ranges::copy(near.frames.first(near_count), end);
    from_nic_ = far.frames.size();
    waiting_ = std::span(frames_).first(from_nic_ + near_count);
    return {waiting_, far.drained && near.drained && near_count == near.frames.size(),
            far.trouble || near.trouble};
  }

  void release(std::size_t frames) override {
    const std::size_t far = std::min(frames, from_nic_);
    nic_->release(far);
    loop_->release(frames - far);
    from_nic_ -= far;
    waiting_ = waiting_.subspan(frames);
  }

  bool has_frames() override { return nic_->has_frames() || loop_->has_frames(); }
  bool check() override { return nic_->check(); }
  std::uint64_t kernel_drops() override { return nic_->kernel_drops() + loop_->kernel_drops(); }

 private:
  Link& way_to(NodeId node) const { return mates_[index(node)] != 0 ? *loop_ : *nic_; }

  std::unique_ptr<Link> nic_;
  std::unique_ptr<Link> loop_;
  std::vector<LinkAddress> mates_;
  Descriptor either_;
  std::vector<ConstBytes> frames_;
  std::span<const ConstBytes> waiting_;
  /// How many of the first of `waiting_` are the NIC's.
  std::size_t from_nic_ = 0;
};

}  // namespace

std::unique_ptr<Link> share_nic(std::unique_ptr<Link> nic, std::unique_ptr<Link> loop,
                                std::vector<LinkAddress> mates) {
  return std::make_unique<SharedNic>(std::move(nic), std::move(loop), std::move(mates));
}

std::string network_identity() {
  const std::string failure = "cannot tell from /proc which host this is";
  const Descriptor file(open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC), failure);
  std::string boot(sizeof "01234567-0123-0123-0123-0123456789ab" - 1, ' ');
  checked(static_cast<int>(read(file.get(), boot.data(), boot.size())), failure);
  struct stat space{};
  checked(stat("/proc/self/ns/net", &space), failure);
  return boot + '/' + std::to_string(space.st_ino);
}

}  // namespace multiedge

#include "link/shared_nic.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "link/system.hpp"

namespace multiedge {
namespace {

class SharedNic final : public Link {
 public:
  SharedNic(std::unique_ptr<Link> nic, std::unique_ptr<Link> loop, std::vector<LinkAddress> mates)
      : nic_(std::move(nic)), loop_(std::move(loop)), mates_(std::move(mates)) {
    loop_->connect(mates_);
    stand_for(*nic_);
    descriptors_.push_back(loop_->descriptors().front());
    // Each node's sockets get a copy of every frame for the NIC.
    const std::size_t sharers = mates_.size() - std::ranges::count(mates_, 0U);
    facts_.capacity_frames =
        std::min(facts_.capacity_frames / sharers, loop_->facts().capacity_frames);
    facts_.capacity_runs /= sharers;
    facts_.can_multicast = false;
  }

  void connect(std::span<const LinkAddress> nodes) override { nic_->connect(nodes); }

  Sent send(std::span<const Frame> frames) override {
    Link& way = way_to(frames.front().to);
    std::size_t count = 1;
    while (count < frames.size() && &way_to(frames[count].to) == &way) ++count;
    return way.send(frames.first(count));
  }

  Sent send_run(std::span<const Frame> frames) override {
    return way_to(frames.front().to).send_run(frames);
  }

  /// The two take turns, a batch each.
  Received receive() override {
    if (unreleased_frames_ != 0) {
      Received rest = current_->receive();
      rest.drained = false;
      return rest;
    }
    current_ = other_than(current_);
    Received batch = current_->receive();
    if (batch.frames.empty()) {
      const Received first = batch;
      current_ = other_than(current_);
      batch = current_->receive();
      batch.drained = batch.drained && first.drained;
      batch.trouble = batch.trouble || first.trouble;
    } else {
      batch.drained = batch.drained && !other_than(current_)->has_frames();
    }
    unreleased_frames_ = batch.frames.size();
    return batch;
  }

  void release(std::size_t frames) override {
    unreleased_frames_ -= frames;
    current_->release(frames);
  }

  bool has_frames() override { return nic_->has_frames() || loop_->has_frames(); }
  bool check() override { return nic_->check(); }
  std::uint64_t kernel_drops() override { return nic_->kernel_drops() + loop_->kernel_drops(); }

 private:
  Link& way_to(NodeId node) const { return mates_[index(node)] != 0 ? *loop_ : *nic_; }
  Link* other_than(const Link* link) const { return link == nic_.get() ? loop_.get() : nic_.get(); }

  std::unique_ptr<Link> nic_;
  std::unique_ptr<Link> loop_;
  std::vector<LinkAddress> mates_;
  Link* current_ = nic_.get();  ///< the one that gave the last batch
  std::size_t unreleased_frames_ = 0;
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

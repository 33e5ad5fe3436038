// Sequential consistency: a page has one writer or many readers, and its home keeps the list.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "coherence/sc/holds.hpp"
#include "coherence/sc/manager.hpp"

namespace edgedsm::sc {
namespace {

class SequentialConsistency final : public Protocol, private Post {
 public:
  SequentialConsistency(const ProtocolParts& parts, Messenger& messenger)
      : messenger_(messenger),
        memory_(parts.memory),
        homes_(parts.homes),
        mutex_(parts.waiter),
        pages_fetched_(messenger_.probe().counter("pages_fetched")),
        invalidations_(messenger_.probe().counter("invalidations")),
        page_requests_(messenger_.probe().counter("page_requests")),
        copies_(parts.memory.pages()),
        manager_(parts, *this),
        holds_(parts, messenger, mutex_, [this](const Message& recall) { give_up(recall); }) {
    messenger_.on<Message>([this](NodeId, const Message& message, ConstBytes data) {
      const std::scoped_lock lock(mutex_);
      handle(message, data);
    });
  }

  void fault(Page page, Access wanted) override {
    if (!homes_.known(page)) {
      const Booked waiting(messenger_.probe(), Activity::data);
      homes_.find({page, 1});
    }
    std::unique_lock lock(mutex_);
    // The instruction may also need the pages of this thread's last faults. It keeps only lower
    // ones while it waits, so that no two nodes can wait for each other.
    Thread::RecentFaults& recent_faults = messenger_.waiter().this_thread().recent_faults;
    Thread::RecentFaults kept = recent_faults;
    for (std::optional<Page>& other : kept) {
      if (other && (*other >= page || !holds_.held(*other))) other.reset();
      if (other) holds_.pin(*other);
    }
    obtain(page, wanted, lock);
    memory_.set_access({page, 1}, copies_[page].right);
    holds_.unpin(page);
    for (const std::optional<Page> other : kept) {
      if (other) holds_.unpin(*other);
    }
    recent_faults = {page, recent_faults[0], recent_faults[1]};
  }

  // A transfer that a thread has finished waiting for has only its `done` left.
  Traffic seal(PageRun run) override {
    const std::scoped_lock lock(mutex_);
    memory_.set_access(run, Access::none);
    for (const Page page : run) {
      if (copies_[page].transfers != 0) return Traffic::sent;
    }
    return Traffic::none;
  }

  void forget(PageRun run) override {
    const std::scoped_lock lock(mutex_);
    for (const Page page : run) {
      if (copies_[page].right != Access::none) copies_[page].right = Access::none;
      manager_.forget(page);
    }
  }

 private:
  struct Copy {
    /// What the home has allowed. The program's access may be less.
    Access right;
    /// The node has one request for a page at a time; other threads wait for its end.
    bool requested;
    std::uint16_t grants_received;
    std::atomic<std::uint32_t> transfers;
  };

  /// Returns with the right, and with the page pinned.
  void obtain(Page page, Access wanted, std::unique_lock<Mutex>& lock) {
    Copy& copy = copies_[page];
    while (copy.right < wanted) {
      const std::uint32_t seen = copy.transfers;
      const bool asks = !std::exchange(copy.requested, true);
      if (asks) {
        page_requests_.add();
        send(*homes_.known(page),
             {.page = page, .requester = self_, .step = Message::Step::request, .wanted = wanted});
      }
      if (copy.transfers == seen) {
        const Booked waiting(messenger_.probe(), Activity::data);
        lock.unlock();
        messenger_.waiter().wait_until([&] { return copy.transfers != seen; });
        lock.lock();
      }
      if (asks) return;  // with the pin that `receive` made
    }
    holds_.pin(page);
  }

  void send(NodeId to, Message message) override {
    if (to == self_) return handle(message, {});
    const bool with_data = message.step == Message::Step::grant && message.with_data;
    messenger_.send(to, message, with_data ? memory_.data({message.page, 1}) : Bytes());
  }

  void handle(const Message& message, ConstBytes data) {
    switch (message.step) {
      case Message::Step::request:
        return manager_.request(message);
      case Message::Step::recall:
        return holds_.recall(message);
      case Message::Step::grant:
        return receive(message, data);
      case Message::Step::done:
        return manager_.done(message);
    }
  }

  // The program loses its access before the bytes are taken.
  void give_up(Message message) {
    const Access left = message.wanted == Access::write ? Access::none : Access::read;
    copies_[message.page].right = std::min(copies_[message.page].right, left);
    if (memory_.access(message.page) > left) memory_.set_access({message.page, 1}, left);
    if (left == Access::none) invalidations_.add();
    message.step = Message::Step::grant;
    send(message.requester, message);
  }

  void receive(Message message, ConstBytes data) {
    Copy& copy = copies_[message.page];
    if (message.with_data) {
      std::ranges::copy(data, memory_.data({message.page, 1}).begin());
      pages_fetched_.add();
    }
    if (++copy.grants_received != message.grants) return;
    copy.grants_received = 0;
    copy.right = message.wanted;
    holds_.pin(message.page);  // until the thread that asked has woken
    copy.requested = false;
    ++copy.transfers;
    messenger_.waiter().wake();
    message.step = Message::Step::done;
    send(*homes_.known(message.page), message);
  }

  Messenger& messenger_;
  NodeMemory& memory_;
  Homes& homes_;
  /// It guards everything below, and the pages.
  Mutex mutex_;
  NodeId self_ = messenger_.self();
  Counter& pages_fetched_;
  Counter& invalidations_;
  Counter& page_requests_;
  PageTable<Copy> copies_;
  Manager manager_;
  Holds holds_;
};

}  // namespace
}  // namespace edgedsm::sc

namespace edgedsm {

std::unique_ptr<Protocol> make_sc(const ProtocolParts& parts, Messenger& messenger) {
  return std::make_unique<sc::SequentialConsistency>(parts, messenger);
}

}  // namespace edgedsm

// Sequential consistency: a page has one writer or many readers, and its home keeps the list.
// Like a protocol from outside the library, it uses the public interface alone.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "protocol/sc/holds.hpp"
#include "protocol/sc/manager.hpp"

namespace edgedsm::sc {
namespace {

constexpr multiedge::HandlerId handler{first_protocol_id};

/// One instruction can need four pages: a string move whose operands both straddle a boundary.
using RecentFaults = std::array<std::optional<Page>, 3>;
// Initial-exec, or a thread's first use would call malloc in the fault handler.
[[gnu::tls_model("initial-exec")]] constinit thread_local RecentFaults recent_faults{};

class SequentialConsistency final : public Protocol, private Post {
 public:
  explicit SequentialConsistency(const Services& services)
      : node_(services),
        pages_fetched_(services.counters.named("pages_fetched")),
        invalidations_(services.counters.named("invalidations")),
        page_requests_(services.counters.named("page_requests")),
        copies_(services.memory.pages()),
        manager_(services, *this),
        holds_(services, [this](const Message& recall) { give_up(recall); }) {
    services.endpoint.on_message(handler, [this](NodeId, ConstBytes bytes) {
      Message message{};
      if (bytes.size() < sizeof message) fail("a message of sc is cut short");
      std::memcpy(&message, bytes.data(), sizeof message);
      const std::scoped_lock lock(node_.mutex);
      handle(message, bytes.subspan(sizeof message));
    });
  }

  void fault(Page page, Access wanted) override {
    if (!node_.homes.known(page)) {
      const TimeAs waiting(Activity::data);
      node_.homes.find({page, 1});
    }
    std::unique_lock lock(node_.mutex);
    // The instruction may also need the pages of this thread's last faults. It keeps only lower
    // ones while it waits, so that no two nodes can wait for each other.
    RecentFaults kept = recent_faults;
    for (std::optional<Page>& other : kept) {
      if (other && (*other >= page || !holds_.held(*other))) other.reset();
      if (other) holds_.pin(*other);
    }
    obtain(page, wanted, lock);
    node_.memory.set_access({page, 1}, copies_[page].right);
    holds_.unpin(page);
    for (const std::optional<Page> other : kept) {
      if (other) holds_.unpin(*other);
    }
    recent_faults = {page, recent_faults[0], recent_faults[1]};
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
  void obtain(Page page, Access wanted, std::unique_lock<std::mutex>& lock) {
    Copy& copy = copies_[page];
    while (copy.right < wanted) {
      const std::uint32_t seen = copy.transfers;
      const bool asks = !std::exchange(copy.requested, true);
      if (asks) {
        page_requests_.add();
        send(*node_.homes.known(page),
             {.page = page, .requester = self_, .step = Message::Step::request, .wanted = wanted});
      }
      if (copy.transfers == seen) {
        const TimeAs waiting(Activity::data);
        lock.unlock();
        node_.endpoint.wait_until([&] { return copy.transfers != seen; });
        lock.lock();
      }
      if (asks) return;  // with the pin that `receive` made
    }
    holds_.pin(page);
  }

  void send(NodeId to, Message message) override {
    if (to == self_) return handle(message, {});
    const bool with_data = message.step == Message::Step::grant && message.with_data;
    node_.endpoint.send(to, handler, std::as_bytes(std::span(&message, 1)),
                        with_data ? node_.memory.data({message.page, 1}) : Bytes(), traffic::page);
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
    if (node_.memory.access(message.page) > left) node_.memory.set_access({message.page, 1}, left);
    if (left == Access::none) invalidations_.add();
    message.step = Message::Step::grant;
    send(message.requester, message);
  }

  void receive(Message message, ConstBytes data) {
    Copy& copy = copies_[message.page];
    if (message.with_data) {
      std::ranges::copy(data, node_.memory.data({message.page, 1}).begin());
      pages_fetched_.add();
    }
    if (++copy.grants_received != message.grants) return;
    copy.grants_received = 0;
    copy.right = message.wanted;
    holds_.pin(message.page);  // until the thread that asked has woken
    copy.requested = false;
    ++copy.transfers;
    node_.endpoint.wake();
    message.step = Message::Step::done;
    send(*node_.homes.known(message.page), message);
  }

  Services node_;
  NodeId self_ = node_.endpoint.self();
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

std::unique_ptr<Protocol> make_sc(const Services& services) {
  return std::make_unique<sc::SequentialConsistency>(services);
}

}  // namespace edgedsm

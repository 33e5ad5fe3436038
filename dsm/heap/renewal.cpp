#include "heap/renewal.hpp"

namespace edgedsm {
namespace {

/// A node answers a seal with the number of its markers, plus this if it is still fetching.
constexpr std::uint64_t still_fetching = std::uint64_t{1} << 32;

}  // namespace

struct Renewal::Order {
  static constexpr Kind kind = Kind::renewal;
  enum class Step : std::uint8_t { seal, marker, forget };

  Step step;
  Caller caller;
  /// Whom the receivers of markers answer.
  Caller marked;
  FreedRuns freed;
  /// Empty unless the pages are being spilled.
  std::optional<NodeId> new_home;
};

/// Its stamp's fence keeps it behind the pages' bytes.
struct Renewal::Arrival {
  static constexpr Kind kind = Kind::spilled;
  Caller caller;
  FreedRuns pages;
};

Renewal::Renewal(const HeapParts& parts, std::function<void(PageRun)> on_forget)
    : parts_(parts),
      messenger_(parts.messenger),
      on_forget_(std::move(on_forget)),
      pages_renewed_(messenger_.probe().counter("pages_renewed")) {
  messenger_.on<Order>([this](NodeId, const Order& order, ConstBytes) {
    switch (order.step) {
      case Order::Step::seal:
        return seal(order);
      case Order::Step::marker:
        return messenger_.reply(order.marked);
      case Order::Step::forget:
        return forget(order);
    }
  });
  messenger_.on_stamped<Arrival>([this](NodeId, const Arrival& arrival) { adopt(arrival); });
}

void Renewal::renew(const FreedRuns& freed) {
  const std::scoped_lock no_spill(messenger_.spill_lock());
  seal_everywhere(freed, std::nullopt);
  messenger_.ask_nodes(0, messenger_.nodes(), Order{Order::Step::forget, {}, {}, freed});
  for (const PageRun run : freed.all()) pages_renewed_.add(run.count);
}

void Renewal::spill(const FreedRuns& pages, NodeId new_home) {
  seal_everywhere(pages, new_home);
  std::array<Handle, std::tuple_size_v<decltype(pages.runs)>> writes;
  std::ranges::transform(pages.all(), writes.begin(), [&](PageRun run) {
    return messenger_.fabric().write(new_home, parts_.memory.remote(run.first),
                                     parts_.memory.data(run), Flags::more | traffic::page);
  });
  // The new home hears first, since a node that has forgotten the pages may ask it for them.
  messenger_.protocol().pager()->publish_atomics();
  Call adopted;
  messenger_.send_stamped(new_home, Arrival{messenger_.caller(adopted), pages});
  messenger_.wait(adopted);
  for (const Handle& write : std::span(writes).first(pages.count)) messenger_.wait(write);
  messenger_.ask_nodes(0, messenger_.nodes(), Order{Order::Step::forget, {}, {}, pages, new_home});
}

void Renewal::adopt(const Arrival& arrival) {
  messenger_.protocol().pager()->note_arrival();
  for (const PageRun run : arrival.pages.all()) {
    parts_.directory.move(run, messenger_.self());
    messenger_.protocol().forget(run);
  }
  messenger_.room().check();
  messenger_.reply(arrival.caller);
}

void Renewal::seal_everywhere(const FreedRuns& freed, std::optional<NodeId> new_home) {
  while (try_to_seal(freed, new_home)) messenger_.pause(std::chrono::microseconds(20));
}

bool Renewal::try_to_seal(const FreedRuns& freed, std::optional<NodeId> new_home) {
  // More than there can be, until the answers tell how many markers there are.
  const std::size_t most_markers = messenger_.nodes() * messenger_.nodes();
  Call marked{.pending = most_markers};
  const std::uint64_t answers = messenger_.ask_nodes(
      0, messenger_.nodes(),
      Order{Order::Step::seal, {}, messenger_.caller(marked), freed, new_home});
  marked.pending -= most_markers - answers % still_fetching;
  messenger_.wait(marked);
  return answers >= still_fetching;
}

void Renewal::seal(const Order& order) {
  auto traffic = Traffic::none;
  for (const PageRun run : order.freed.all()) {
    if (!order.new_home) {
      traffic = std::max({traffic, parts_.directory.seal(run), messenger_.protocol().seal(run)});
      continue;
    }
    traffic = std::max(traffic, messenger_.protocol().pager()->seal_for_spill(run));
    if (order.new_home == messenger_.self()) parts_.memory.populate(run);
  }
  std::uint64_t markers = 0;
  const Flags behind_the_traffic = Flags::backward_fence;
  for (std::size_t node = 0; node < messenger_.nodes(); ++node) {
    if (traffic == Traffic::none || node_id(node) == messenger_.self()) continue;
    messenger_.send(node_id(node), Order{Order::Step::marker, {}, order.marked}, {},
                    behind_the_traffic);
    ++markers;
  }
  messenger_.reply(order.caller, markers + (traffic == Traffic::awaited ? still_fetching : 0));
}

void Renewal::forget(const Order& order) {
  for (const PageRun run : order.freed.all()) {
    if (order.new_home == messenger_.self()) break;
    messenger_.room().charge(run.count);  // so that the node's peak is seen
    if (order.new_home) {
      parts_.directory.move(run, *order.new_home);
    } else {
      on_forget_(run);
      parts_.rights.forget(run);
      parts_.directory.forget(run);
    }
    parts_.memory.discard(run);
    // This comes last: once the pages are unsealed, a guess would go to any home that is known.
    messenger_.protocol().forget(run);
  }
  messenger_.reply(order.caller);
}

}  // namespace edgedsm

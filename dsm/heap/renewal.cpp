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
}

void Renewal::renew(const FreedRuns& freed) {
  while (seal_everywhere(freed)) messenger_.pause(std::chrono::microseconds(20));
  messenger_.ask_nodes(0, messenger_.nodes(), Order{Order::Step::forget, {}, {}, freed});
  for (const PageRun run : freed.all()) pages_renewed_.add(run.count);
}

bool Renewal::seal_everywhere(const FreedRuns& freed) {
  // More than there can be, until the answers tell how many markers there are.
  const std::size_t most_markers = messenger_.nodes() * messenger_.nodes();
  Call marked{.pending = most_markers};
  const std::uint64_t answers = messenger_.ask_nodes(
      0, messenger_.nodes(), Order{Order::Step::seal, {}, messenger_.caller(marked), freed});
  marked.pending -= most_markers - answers % still_fetching;
  messenger_.wait(marked);
  return answers >= still_fetching;
}

void Renewal::seal(const Order& order) {
  auto traffic = Traffic::none;
  for (const PageRun run : order.freed.all()) {
    traffic = std::max({traffic, parts_.directory.seal(run), messenger_.protocol().seal(run)});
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
    on_forget_(run);
    parts_.rights.forget(run);
    parts_.directory.forget(run);
    parts_.memory.discard(run);
    // This comes last: once the pages are unsealed, a guess would go to any home that is known.
    messenger_.protocol().forget(run);
  }
  messenger_.reply(order.caller);
}

}  // namespace edgedsm

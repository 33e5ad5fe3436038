#include "coherence/sc/manager.hpp"

namespace edgedsm::sc {

Manager::Manager(const ProtocolParts& parts, Post& post)
    : post_(post),
      self_(parts.fabric.self()),
      nodes_(parts.fabric.nodes()),
      entries_(parts.memory.pages()) {}

void Manager::request(const Message& message) {
  Entry& entry = entries_[message.page];
  entry.waiting[index(message.requester)] = true;
  entry.wants_write[index(message.requester)] = message.wanted == Access::write;
  if (!entry.busy) begin(message.page, message.requester);
}

// Turns go round the nodes, so none waits for more than one transfer to each of the others.
void Manager::done(const Message& message) {
  Entry& entry = entries_[message.page];
  entry.busy = false;
  if (entry.waiting.any()) {
    begin(message.page, first_after(entry.waiting, index(message.requester)));
  }
}

void Manager::forget(Page page) {
  invariant(!entries_[page].busy, "no page is forgotten in the middle of a transfer");
  if (entries_[page].holders.any()) entries_[page] = {};
}

void Manager::begin(Page page, NodeId requester) {
  Entry& entry = entries_[page];
  entry.busy = true;
  entry.waiting[index(requester)] = false;
  if (entry.holders.none()) entry.holders[index(self_)] = true;

  const bool write = entry.wants_write[index(requester)];
  const bool has_copy = entry.holders[index(requester)];
  const NodeId supplier = first_after(entry.holders, index(self_) + nodes_ - 1);
  // A writer is the only holder, so for a read the supplier alone has anything to give up.
  NodeSet recalled = write ? entry.holders : NodeSet().set(index(supplier));
  recalled[index(requester)] = false;
  if (write) entry.holders.reset();
  entry.holders[index(requester)] = true;

  Message message{.page = page,
                  .requester = requester,
                  .grants = static_cast<std::uint16_t>(recalled.count()),
                  .step = Message::Step::recall,
                  .wanted = write ? Access::write : Access::read};
  if (recalled.none()) {
    message.step = Message::Step::grant;
    message.grants = 1;
    return post_.send(requester, message);
  }
  for (std::size_t node = 0; node < nodes_; ++node) {
    message.with_data = !has_copy && node_id(node) == supplier;
    if (recalled[node]) post_.send(node_id(node), message);
  }
}

NodeId Manager::first_after(const NodeSet& set, std::size_t node) const {
  do {
    node = (node + 1) % nodes_;
  } while (!set[node]);
  return node_id(node);
}

}  // namespace edgedsm::sc

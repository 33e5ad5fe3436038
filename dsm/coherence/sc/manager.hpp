// The home's side of `sc`: who holds each page, and whose turn it is.
#pragma once

#include <bitset>

#include "coherence/sc/messages.hpp"

namespace edgedsm::sc {

/// Every call needs the mutex.
class Manager {
 public:
  Manager(const ProtocolParts& parts, Post& post);

  void request(const Message& message);
  void done(const Message& message);
  void forget(Page page);

 private:
  using NodeSet = std::bitset<multiedge::max_nodes>;
  struct Entry {
    /// Who has a valid copy. Empty until the first transfer, when only the home has.
    NodeSet holders;
    /// A node has one request for a page at most, so two sets make a queue.
    NodeSet waiting;
    NodeSet wants_write;
    bool busy;
  };

  void begin(Page page, NodeId requester);
  NodeId first_after(const NodeSet& set, std::size_t node) const;

  Post& post_;
  NodeId self_;
  std::size_t nodes_;
  PageTable<Entry> entries_;
};

}  // namespace edgedsm::sc

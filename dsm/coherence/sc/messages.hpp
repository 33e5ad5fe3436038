// The four steps by which a page changes hands. A home runs one such transfer of a page at a time,
// from `request` to `done`, so the messages need no order and no fence.
#pragma once

#include "coherence/built_in.hpp"

namespace edgedsm::sc {

struct Message {
  static constexpr Kind kind = Kind::transfer;
  enum class Step : std::uint8_t {
    /// From `requester` to the home.
    request,
    /// From the home to each holder that must give something up.
    recall,
    /// From each of those to `requester`. The page's bytes follow if `with_data`.
    grant,
    /// From `requester` to the home.
    done,
  };

  Page page;
  NodeId requester;
  /// How many grants complete the transfer.
  std::uint16_t grants;
  Step step;
  Access wanted;
  bool with_data;
};

/// Sending needs the mutex. A message to the node itself is handled before `send` returns.
class Post {
 public:
  virtual ~Post() = default;
  virtual void send(NodeId to, Message message) = 0;
};

}  // namespace edgedsm::sc

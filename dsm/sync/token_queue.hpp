// How a lock's token travels between nodes: in the transport's engine, or by the DSM's handlers.
#pragma once

#include <functional>
#include <memory>

#include "net/messenger.hpp"

namespace edgedsm {

/// A token carries a stamp. None of these calls waits, or raises an event before it returns.
/// Flush the endpoint after them.
class TokenQueue {
 public:
  struct Events {
    /// The token is here, and its stamp has been read.
    std::function<void(std::uintptr_t lock)> granted;
    /// Once per tenure, after `granted`: `by` is next in line.
    std::function<void(std::uintptr_t lock, NodeId by)> wanted;
  };

  virtual ~TokenQueue() = default;
  virtual void request(std::uintptr_t lock) = 0;
  virtual void pass(std::uintptr_t lock, NodeId to, ConstBytes stamp) = 0;
  /// As `Endpoint::withdraw_lock` and `Endpoint::drop_lock`.
  virtual bool withdraw(std::uintptr_t lock, NodeId holder) = 0;
  virtual bool drop(std::uintptr_t lock) = 0;
  /// Gives back the memory of the locks that it has forgotten.
  virtual void trim() {}
};

/// The fences of the acquire and of the release, whichever way the token travels.
inline constexpr multiedge::Flags request_fence = multiedge::Flags::forward_fence;
inline constexpr multiedge::Flags pass_fence = multiedge::Flags::backward_fence;

std::unique_ptr<TokenQueue> make_engine_queue(Messenger& messenger, TokenQueue::Events events);
std::unique_ptr<TokenQueue> make_handler_queue(Messenger& messenger, TokenQueue::Events events);

}  // namespace edgedsm

// The stage `nil`: the transport's own queue lock finds each token's next holder.
#include "sync/token_queue.hpp"

namespace edgedsm {
namespace {

using multiedge::LockId;

class EngineQueue final : public TokenQueue {
 public:
  EngineQueue(Messenger& messenger, Events events) : messenger_(messenger) {
    messenger.fabric().on_lock({.granted =
                                    [this, granted = std::move(events.granted)](
                                        LockId lock, NodeId from, ConstBytes stamp) {
                                      messenger_.read_stamp(from, stamp);
                                      granted(lock.key);
                                    },
                                .wanted = [wanted = std::move(events.wanted)](
                                              LockId lock, NodeId by) { wanted(lock.key, by); }});
  }

  void request(std::uintptr_t lock) override {
    messenger_.fabric().request_lock(id_of(lock), request_fence | multiedge::Flags::more);
  }
  void pass(std::uintptr_t lock, NodeId /*to*/, ConstBytes stamp) override {
    messenger_.fabric().pass_lock(id_of(lock), stamp, pass_fence | traffic::lock);
  }
  bool withdraw(std::uintptr_t lock, NodeId holder) override {
    return messenger_.fabric().withdraw_lock(lock, holder);
  }
  bool drop(std::uintptr_t lock) override { return messenger_.fabric().drop_lock(id_of(lock)); }

 private:
  LockId id_of(std::uintptr_t lock) const { return {messenger_.manager_of(lock), lock}; }

  Messenger& messenger_;
};

}  // namespace

std::unique_ptr<TokenQueue> make_engine_queue(Messenger& messenger, TokenQueue::Events events) {
  return std::make_unique<EngineQueue>(messenger, std::move(events));
}

}  // namespace edgedsm

// Turns for nodes whose compare-and-swap of one word has failed.
#pragma once

#include <vector>

#include "net/messenger.hpp"

namespace edgedsm::lrc {

/// If n nodes retry at once, one succeeds in each round, and the home answers n²/2 requests. So the
/// home tells only one node at a time of its failure. It holds back the others' requests until that
/// node has tried again, or has had the time to.
///
/// One word has a line at a time. That only decides when a request runs, and never its result.
template <class Request>
class RetryLine {
 public:
  /// `run` is called with no lock, for a request whose turn has come.
  RetryLine(Messenger& messenger, std::function<void(const Request&)> run)
      : messenger_(messenger), run_(std::move(run)) {
    waiting_.reserve(messenger.nodes() * messenger.tuning().threads_per_node);
    messenger.on_alarm([this] { pass_turn(std::nullopt); });
  }

  /// For a request that has just failed. Returns true if it will be run again later, and must not
  /// be answered now.
  bool hold(const Request& request, std::uintptr_t word, NodeId asker) {
    const std::scoped_lock lock(mutex_);
    const Duration left = turn_ends_ - messenger_.waiter().now();
    if (waiting_.empty() && (!turn_ || left <= Duration::zero())) {
      word_ = word;
      begin_turn(asker);
    }
    if (word != word_ || asker == turn_ || waiting_.size() == waiting_.capacity()) return false;
    if (waiting_.empty()) messenger_.fabric().set_alarm(left);
    waiting_.emplace_back(asker, request);
    held_.add();
    return true;
  }

  /// This node's compare-and-swap of the word has succeeded.
  void note_success(std::uintptr_t word, NodeId asker) {
    if (word == word_) pass_turn(asker);
  }

 private:
  void begin_turn(NodeId asker) {
    turn_ = asker;
    turn_ends_ = messenger_.waiter().now() + messenger_.tuning().retry_turn;
  }

  /// Does so if the turn is that node's, or has run out.
  void pass_turn(std::optional<NodeId> done);

  Messenger& messenger_;
  std::function<void(const Request&)> run_;
  Counter& held_ = messenger_.probe().counter("retries_held");
  Mutex mutex_{messenger_.waiter()};
  std::atomic<std::uintptr_t> word_{0};
  std::optional<NodeId> turn_;
  Duration turn_ends_{};
  std::vector<std::pair<NodeId, Request>> waiting_;
};

template <class Request>
void RetryLine<Request>::pass_turn(std::optional<NodeId> done) {
  std::unique_lock lock(mutex_);
  if (!turn_) return;
  const Duration left = turn_ends_ - messenger_.waiter().now();
  if (done != turn_ && left > Duration::zero()) {
    if (!waiting_.empty()) messenger_.fabric().set_alarm(left);
    return;
  }
  turn_.reset();
  if (waiting_.empty()) return;
  const auto [asker, request] = waiting_.front();
  waiting_.erase(waiting_.begin());
  begin_turn(asker);
  if (!waiting_.empty()) messenger_.fabric().set_alarm(messenger_.tuning().retry_turn);
  lock.unlock();
  run_(request);
}

}  // namespace edgedsm::lrc

// Progress under `sc`: a page that has just come stays long enough to be used.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <thread>

#include "protocol/sc/messages.hpp"

namespace edgedsm::sc {

/// A page is held while it is pinned, and for a set time after. A recall of a held page is put off,
/// and a thread of this class's own obeys it later. Every call needs the mutex.
class Holds {
 public:
  /// `obey` is called with the mutex.
  Holds(const Services& services, std::function<void(const Message&)> obey);
  ~Holds();
  Holds(const Holds&) = delete;
  Holds& operator=(const Holds&) = delete;

  void pin(Page page) { ++pages_[page].pins; }
  void unpin(Page page);
  bool held(Page page) const;
  /// Obeys it now, or once the page is no longer held.
  void recall(const Message& message);

 private:
  using Clock = std::chrono::steady_clock;
  struct Hold {
    Clock::time_point until;
    std::uint32_t pins;
  };

  void serve();
  /// Returns when the next of the remaining recalls is due.
  Clock::time_point obey_due();

  multiedge::Endpoint& endpoint_;
  std::mutex& mutex_;
  std::function<void(const Message&)> obey_;
  std::int64_t hold_us_ = 50;
  Counter& recalls_delayed_;
  PageTable<Hold> pages_;
  /// At most one for each page.
  LazyArray<Message> delayed_;
  std::size_t delayed_count_ = 0;
  bool stopping_ = false;
  std::condition_variable changed_;
  std::thread timer_;
};

}  // namespace edgedsm::sc

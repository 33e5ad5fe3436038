#include "protocol/sc/holds.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <csignal>

namespace edgedsm::sc {

Holds::Holds(const Services& services, std::function<void(const Message&)> obey)
    : endpoint_(services.endpoint),
      mutex_(services.mutex),
      obey_(std::move(obey)),
      recalls_delayed_(services.counters.named("recalls_delayed")),
      pages_(services.memory.pages()),
      delayed_(services.memory.pages()) {
  services.options.add(multiedge::Setting::integer(
      "hold-us", hold_us_, 10, 100'000, "microseconds that a node keeps a page after a fault"));
  // The thread inherits the mask, and must take none of the program's signals.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  timer_ = std::thread([this] { serve(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Holds::~Holds() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  timer_.join();
}

void Holds::unpin(Page page) {
  --pages_[page].pins;
  pages_[page].until = Clock::now() + std::chrono::microseconds(hold_us_);
  if (delayed_count_ != 0) changed_.notify_one();
}

bool Holds::held(Page page) const {
  return pages_[page].pins != 0 || Clock::now() < pages_[page].until;
}

void Holds::recall(const Message& message) {
  if (!held(message.page)) return obey_(message);
  recalls_delayed_.add();
  delayed_[delayed_count_++] = message;
  if (pages_[message.page].pins == 0) changed_.notify_one();
}

void Holds::serve() {
  prctl(PR_SET_TIMERSLACK, 1000);  // nanoseconds; the default would double a short hold
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const Clock::time_point due = obey_due();
    if (due == Clock::time_point::max()) {
      changed_.wait(lock);
    } else {
      changed_.wait_until(lock, due);
    }
  }
}

Holds::Clock::time_point Holds::obey_due() {
  auto due = Clock::time_point::max();
  for (std::size_t at = 0; at < delayed_count_;) {
    const Message message = delayed_[at];
    if (held(message.page)) {
      if (pages_[message.page].pins == 0) due = std::min(due, pages_[message.page].until);
      ++at;
    } else {
      delayed_[at] = delayed_[--delayed_count_];
      obey_(message);
      endpoint_.flush();
    }
  }
  return due;
}

}  // namespace edgedsm::sc

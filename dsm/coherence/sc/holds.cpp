#include "coherence/sc/holds.hpp"

namespace edgedsm::sc {

Holds::Holds(const ProtocolParts& parts, Messenger& messenger, Mutex& mutex,
             std::function<void(const Message&)> obey)
    : messenger_(messenger),
      obey_(std::move(obey)),
      recalls_delayed_(messenger_.probe().counter("recalls_delayed")),
      pages_(parts.memory.pages()),
      delayed_(parts.memory.pages()) {
  parts.options.add(multiedge::Setting::integer(
      "hold-us", hold_us_, 10, 100'000, "microseconds that a node keeps a page after a fault"));
  messenger_.on_alarm([this, &mutex] {
    const std::scoped_lock lock(mutex);
    obey_due();
  });
}

void Holds::unpin(Page page) {
  const std::chrono::microseconds hold(hold_us_);
  --pages_[page].pins;
  pages_[page].until = messenger_.waiter().now() + hold;
  if (delayed_count_ != 0) messenger_.fabric().set_alarm(hold);
}

bool Holds::held(Page page) const {
  return pages_[page].pins != 0 || messenger_.waiter().now() < pages_[page].until;
}

void Holds::recall(const Message& message) {
  if (!held(message.page)) return obey_(message);
  recalls_delayed_.add();
  delayed_[delayed_count_++] = message;
  obey_due();
}

void Holds::obey_due() {
  for (std::size_t at = 0; at < delayed_count_;) {
    const Message message = delayed_[at];
    const Hold& hold = pages_[message.page];
    const Duration left = hold.until - messenger_.waiter().now();
    if (hold.pins == 0 && left <= Duration::zero()) {
      delayed_[at] = delayed_[--delayed_count_];
      obey_(message);
      continue;
    }
    if (hold.pins == 0) messenger_.fabric().set_alarm(left);
    ++at;
  }
}

}  // namespace edgedsm::sc

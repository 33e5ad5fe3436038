#include "linux/signals/inheritance.hpp"

#include "linux/signals/handler_relay.hpp"

namespace edgedsm {

Inheritance own_inheritance() {
  Inheritance own{.blocked_signals = own_mask()};
  const bool quiet = Running::now() == Running::runtime && runtime_computes;
  if (quiet) this_recipient.arithmetic.end();
  std::fegetenv(&own.floating_point);
  if (quiet) this_recipient.arithmetic.begin();
  return own;
}

void inherit(const Inheritance& inheritance) {
  std::fesetenv(&inheritance.floating_point);
  change_mask(SIG_SETMASK, inheritance.blocked_signals);
}

}  // namespace edgedsm

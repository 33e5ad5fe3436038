// From GCC 16 on, atomic waits, latches, barriers and semaphores call these four functions of
// libstdc++. Its own count the waiters in a table that is private to each node, and skip the
// wake-up if the notifier's node has none.
#include <array>
#include <chrono>
#include <cstdint>

#include "linux/next_symbol.hpp"
#include "pthreads/job_wide.hpp"
#include "pthreads/monitor.hpp"

#define SET_UP_PROXY "_ZNSt8__detail11__wait_args19_M_setup_proxy_waitEPKv"
#define WAIT "_ZNSt8__detail11__wait_implEPKvRNS_16__wait_args_baseE"
#define NOTIFY "_ZNSt8__detail13__notify_implEPKvbRKNS_16__wait_args_baseE"
#define WAIT_UNTIL                                                                                 \
  "_ZNSt8__detail17__wait_until_implEPKvRNS_16__wait_args_baseERKNSt6chrono8durationIlSt5ratioILl" \
  "1ELl1000000000EEEE"

namespace edgedsm::distribute {

// These two are laid out as in <bits/atomic_wait.h>.
struct WaitArguments {
  static constexpr std::uint32_t only_spin = 4 | 8;

  std::uint32_t flags;
  int order;
  std::uint64_t old;
  void* state;
  /// What the thread sleeps on: the program's own object if that has four bytes, or else a proxy.
  const void* object;
  std::uint8_t object_bytes;
};
struct WaitResult {
  std::uint64_t value = 0;
  /// Always false here, so that the header's code loads the object again, in its own memory order.
  std::uint8_t has_value : 1 = 0;
  std::uint8_t timed_out : 1 = 0;
};

bool set_up_proxy(WaitArguments& arguments, const void* address) __asm__(SET_UP_PROXY);
WaitResult wait_on(const void* address, WaitArguments& arguments) __asm__(WAIT);
WaitResult wait_on_until(const void* address, WaitArguments& arguments,
                         const std::chrono::nanoseconds& time) __asm__(WAIT_UNTIL);
void notify_of(const void* address, bool all, const WaitArguments& arguments) __asm__(NOTIFY);

namespace {

using Word = std::uint32_t;

/// Each counts the notifications of the objects that hash to it.
struct Proxies {
  static constexpr const char* name = "proxies of atomic waits";
  std::array<Word, 64> counts;
};

Word& proxy_of(const void* address) {
  return job_wide<Proxies>().counts[key_of(address) * 0x9e3779b97f4a7c15 >> 58];
}

WaitResult sleep_while_unchanged(const WaitArguments& arguments, const Deadline& deadline) {
  const Monitor monitor(arguments.object);
  if (edsm_atomic_load(arguments.object, sizeof(Word)) != static_cast<Word>(arguments.old))
    return {};
  const bool sleeps = (arguments.flags & WaitArguments::only_spin) != WaitArguments::only_spin;
  return {.timed_out = !sleeps || !monitor.wait(deadline)};
}

/// libstdc++'s own function, for an object that only this node has.
template <SymbolName name, class Function>
Function* original(Function& /*ours*/) {
  return reinterpret_cast<Function*>(NextSymbol<name>::get());
}

}  // namespace

/// After a wake-up it is called again with no address, to read the proxy anew.
bool set_up_proxy(WaitArguments& arguments, const void* address) {
  if (!is_shared(arguments.object)) return original<SET_UP_PROXY>(set_up_proxy)(arguments, address);
  if (address == arguments.object) {
    if (arguments.object_bytes == sizeof(Word)) return false;
    arguments.object = &proxy_of(address);
    arguments.object_bytes = sizeof(Word);
  }
  arguments.old = edsm_atomic_load(arguments.object, sizeof(Word));
  return true;
}

WaitResult wait_on(const void* address, WaitArguments& arguments) {
  if (!is_shared(arguments.object)) return original<WAIT>(wait_on)(address, arguments);
  return sleep_while_unchanged(arguments, {});
}

WaitResult wait_on_until(const void* address, WaitArguments& arguments,
                         const std::chrono::nanoseconds& time) {
  if (!is_shared(arguments.object))
    return original<WAIT_UNTIL>(wait_on_until)(address, arguments, time);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const timespec limit{seconds.count(), (time - seconds).count()};
  return sleep_while_unchanged(arguments, {CLOCK_MONOTONIC, &limit});
}

void notify_of(const void* address, bool all, const WaitArguments& arguments) {
  if (!is_shared(address)) return original<NOTIFY>(notify_of)(address, all, arguments);
  if (arguments.object_bytes != sizeof(Word)) {
    Word& proxy = proxy_of(address);
    edsm_atomic_fetch_add(&proxy, sizeof proxy, 1);
    return Monitor(&proxy).wake_all();
  }
  const Monitor monitor(address);
  all ? monitor.wake_all() : monitor.wake_one();
}

}  // namespace edgedsm::distribute

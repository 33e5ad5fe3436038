// When each mutex was held, in virtual time.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "virtual/board.hpp"

namespace multiedge::virtual_time {

/// A thread's step runs to its end before the next thread's begins, so the host seldom sees two
/// threads want one mutex, even if their clocks say that they would. This moves each hold into a
/// gap between the earlier ones, and so a busy mutex limits a projected node as it would a real
/// one.
///
/// The caller holds the mutex. Of more than about a thousand mutexes, the later ones are never
/// busy.
class MutexHistory {
 public:
  void begin_hold(const void* mutex, Time now) {
    if (Slot* const slot = slot_of(mutex)) slot->held_since = now;
  }

  bool is_held(const void* mutex, Time now) {
    const Slot* const slot = slot_of(mutex);
    if (slot == nullptr) return false;
    const std::size_t at = slot->first_ending_after(now);
    return at != slot->count && slot->holds[at % kept_holds].from <= now;
  }

  /// Returns when the hold would have ended.
  Time end_hold(const void* mutex, Time now) {
    Slot* const slot = slot_of(mutex);
    if (slot == nullptr || slot->held_since == Time()) return now;
    Time from = std::exchange(slot->held_since, Time());
    const Time length = now - from;
    const auto hold = [&](std::size_t number) -> Hold& { return slot->holds[number % kept_holds]; };
    std::size_t at = slot->first_ending_after(from);
    for (; at != slot->count && hold(at).from < from + length; ++at) from = hold(at).end;
    for (std::size_t later = slot->count++; later != at; --later) hold(later) = hold(later - 1);
    hold(at) = {from, from + length};
    return from + length;
  }

 private:
  static constexpr std::size_t kept_holds = 128;

  struct Hold {
    Time from;
    Time end;
  };
  struct Slot {
    std::atomic<const void*> mutex;
    Time held_since;
    /// A ring of the latest holds, in the order of time.
    std::array<Hold, kept_holds> holds;
    std::size_t count;

    std::size_t first_ending_after(Time time) const {
      const std::size_t oldest = count - std::min(count, kept_holds - 1);
      std::size_t at = count;
      while (at != oldest && holds[(at - 1) % kept_holds].end > time) --at;
      return at;
    }
  };

  Slot* slot_of(const void* mutex) {
    constexpr std::size_t probes = 8;
    const std::size_t first = reinterpret_cast<std::uintptr_t>(mutex) * 0x9e3779b97f4a7c15 >> 32;
    for (std::size_t probe = 0; probe < probes; ++probe) {
      Slot& slot = slots_[(first + probe) % slots_.size()];
      const void* known = slot.mutex.load(std::memory_order_relaxed);
      if (known == mutex || (known == nullptr && slot.mutex.compare_exchange_strong(known, mutex)))
        return &slot;
    }
    return nullptr;
  }

  std::array<Slot, 2048> slots_{};
};

}  // namespace multiedge::virtual_time

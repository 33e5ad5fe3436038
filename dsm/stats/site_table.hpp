// The time that was spent away from the program's code in the timed part, by place in the program.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>

namespace edgedsm {

enum class SiteKind : std::uint8_t {
  none,
  serial,
  barrier,
  /// A wait at a condition or in a join.
  wait,
  lock,
  atomics,
  calls,
  data,
  false_sharing,
  /// No absence, but the time from leaving one barrier to reaching the next.
  phase,
};

/// One absence of a worker from the program's code, or the sum of those that have the same key.
struct Absence {
  struct Key {
    SiteKind kind = SiteKind::none;
    /// For a barrier: a logarithm of the length, and how many workers meet there.
    std::uint8_t length_class = 0;
    std::uint16_t parties = 0;
    /// For a barrier: whether its messages had to wait behind those of many pages.
    bool laden = false;
    std::uintptr_t site = 0;
    std::uintptr_t barrier = 0;

    bool operator==(const Key&) const = default;
  };

  Key key;
  std::int64_t count = 1;
  std::int64_t ns = 0;
  /// The part of `ns` that is in the accounts `data` and `protocol`.
  std::int64_t data_ns = 0;
};

/// One thread at a time adds to it, and any may read it. An absence that finds no room is left out,
/// which costs only its place: the time accounts still have its time.
class SiteTable {
 public:
  /// These two act on every table of the node. With `afresh`, the tables forget what they hold.
  static void begin_timed_part(std::int64_t instant_ns, bool afresh);
  static void end_timed_part();
  /// How much of the `ns` up to `end_ns` lies in a timed part that is open.
  static std::int64_t timed_share(std::int64_t ns, std::int64_t end_ns);

  void add(Absence absence, std::int64_t end_ns);
  void for_each(const std::function<void(const Absence&)>& visit) const;

 private:
  struct Entry {
    /// The key is valid while this is the node's generation.
    std::atomic<std::uint32_t> generation{0};
    Absence::Key key;
    std::atomic<std::int64_t> count{0};
    std::atomic<std::int64_t> ns{0};
    std::atomic<std::int64_t> data_ns{0};
  };

  std::array<Entry, 1024> entries_;
};

}  // namespace edgedsm

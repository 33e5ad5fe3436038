// What nodes post to the launcher for `--trace` and `--sharing`. A post is a run of whole records.
#pragma once

#include <cstdint>

namespace edgedsm {

enum class Event : std::uint8_t {
  /// A worker begins or ends a task. These take no time.
  start,
  finish,
  /// `detail` is 1 for a write. A fault that waited for data is recorded as a miss.
  fault,
  miss,
  lock,
  /// A lock leaves for the node in `detail`.
  hand_over,
  /// A lock has come from another node.
  acquire,
  release,
  /// `detail` is the number of workers.
  barrier,
  condition,
  join,
  count,
};

struct TraceRecord {
  /// Since 1970.
  std::int64_t begin_ns;
  std::int64_t end_ns;
  /// The thread's CPU clock.
  std::int64_t cpu_begin_ns;
  std::int64_t cpu_end_ns;
  std::uint64_t object;
  /// A worker's number, or another thread's kernel id, negated.
  std::int32_t thread;
  std::uint16_t detail;
  Event event;
  std::uint8_t zero = 0;
};

struct SharingRecord {
  enum class Kind : std::uint32_t {
    /// `size` bytes at `address`, named by the tail. `value` is when it was allocated.
    allocation,
    symbol,
    /// A fault at `address`, or a wait for the lock there, took `value` nanoseconds.
    fault,
    lock,
    /// The page of `size` bytes at `address` had `value` visits that wrote, and `reads` that did
    /// not. The tail has a bit for each byte that this node changed, or is empty.
    page,
    /// The program has marked its timed part: the faults and waits so far do not count.
    reset,
    /// The node has sent all its pages. `value` is when the timed part ended.
    complete,
    /// A wait at the barrier at `address` took `value` nanoseconds.
    barrier,
    /// The tail is the source line of a use of the lock, barrier or condition at `address`.
    use,
    /// A visit began with a read of `address`.
    first_read,
  };

  Kind kind;
  std::uint32_t tail_bytes = 0;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::int64_t value = 0;
  std::uint64_t reads = 0;
};

}  // namespace edgedsm

// A count that one thread at a time adds to, and any thread reads.
#pragma once

#include <atomic>
#include <cstdint>

namespace multiedge {

class Counter {
 public:
  void operator+=(std::uint64_t more) { value_.store(get() + more, std::memory_order_relaxed); }
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

}  // namespace multiedge

// A node's record for each lock, barrier or condition that it has met, found by its address.
// The objects themselves are never touched, so making one costs no fault and no message.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>

#include "edgedsm/pages.hpp"
#include "runtime/failure.hpp"

namespace edgedsm {

/// Records start as zero bytes, never move, and are never removed. Finding one takes no lock.
template <class Record>
class AddressTable {
 public:
  static constexpr std::size_t capacity = std::size_t{1} << 24;

  struct Entry {
    std::uintptr_t address;
    std::uint32_t next;
    Record record;
  };

  Record& operator[](std::uintptr_t address) {
    std::atomic<std::uint32_t>& bucket =
        buckets_[address * 0x9e3779b97f4a7c15 >> (64 - bucket_bits)];
    Record* record = find(bucket, address);
    return record != nullptr ? *record : insert(bucket, address);
  }

  std::span<Entry> entries() const { return {entries_.data() + 1, count_.load()}; }

 private:
  static constexpr unsigned bucket_bits = 18;

  Record* find(const std::atomic<std::uint32_t>& bucket, std::uintptr_t address) const {
    // Pairs with the store in `insert`.
    for (std::uint32_t at = bucket.load(std::memory_order_acquire); at != 0;
         at = entries_[at].next) {
      if (entries_[at].address == address) return &entries_[at].record;
    }
    return nullptr;
  }

  [[gnu::noinline]] Record& insert(std::atomic<std::uint32_t>& bucket, std::uintptr_t address) {
    const std::scoped_lock lock(mutex_);
    if (Record* record = find(bucket, address)) return *record;
    if (count_ == capacity) {
      fail_with("more than {} locks, barriers or conditions at different addresses", capacity);
    }
    const std::uint32_t at = count_ + 1;
    entries_[at].address = address;
    entries_[at].next = bucket.load(std::memory_order_relaxed);
    bucket.store(at, std::memory_order_release);
    count_ = at;
    return entries_[at].record;
  }

  std::mutex mutex_;
  LazyArray<std::atomic<std::uint32_t>> buckets_{std::size_t{1} << bucket_bits};
  LazyArray<Entry> entries_{capacity + 1};
  std::atomic<std::uint32_t> count_{0};
};

}  // namespace edgedsm

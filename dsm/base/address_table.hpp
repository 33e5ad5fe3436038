// A node's record for each lock, barrier or condition that it has met, found by its address.
// The objects themselves are never touched, so making one costs no fault and no message.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <span>

#include "base/failure.hpp"
#include "base/waiter.hpp"

namespace edgedsm {

/// Records start as zero bytes, never move, and are never removed. Finding one takes no lock.
template <class Record>
class AddressTable {
 public:
  struct Entry {
    std::uintptr_t address;
    std::uint32_t next;
    Record record;
  };

  /// `capacity` is a power of two, and at least 128.
  AddressTable(Waiter& waiter, std::size_t capacity)
      : capacity_(capacity),
        bucket_bits_(std::countr_zero(capacity / 64)),
        mutex_(waiter),
        buckets_(capacity / 64),
        entries_(capacity + 1) {}

  Record& operator[](std::uintptr_t address) {
    std::atomic<std::uint32_t>& bucket =
        buckets_[address * 0x9e3779b97f4a7c15 >> (64 - bucket_bits_)];
    Record* record = find(bucket, address);
    return record != nullptr ? *record : insert(bucket, address);
  }

  std::span<Entry> entries() const { return {entries_.data() + 1, count_.load()}; }

 private:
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
    if (count_ == capacity_) {
      fail_with("more than {} locks, barriers or conditions at different addresses", capacity_);
    }
    const std::uint32_t at = count_ + 1;
    entries_[at].address = address;
    entries_[at].next = bucket.load(std::memory_order_relaxed);
    bucket.store(at, std::memory_order_release);
    count_ = at;
    return entries_[at].record;
  }

  std::size_t capacity_;
  int bucket_bits_;
  Mutex mutex_;
  LazyArray<std::atomic<std::uint32_t>> buckets_;
  LazyArray<Entry> entries_;
  std::atomic<std::uint32_t> count_{0};
};

}  // namespace edgedsm

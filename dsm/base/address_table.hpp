// A node's record for each lock, barrier or condition that it has met, found by its address.
// The objects themselves are never touched, so making one costs no fault and no message.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <span>

#include "base/failure.hpp"
#include "base/thread.hpp"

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

  /// `capacity` is a power of two, and at least 128. `contents` is for the message when it is full.
  AddressTable(Waiter& waiter, std::size_t capacity,
               std::string_view contents = "locks, barriers or conditions at different addresses")
      : contents_(contents),
        capacity_(capacity),
        bucket_bits_(std::countr_zero(capacity / 64)),
        mutex_(waiter),
        buckets_(capacity / 64),
        entries_(capacity + 1) {}

  Record& operator[](std::uintptr_t address) {
    Record* record = find(address);
    return record != nullptr ? *record : insert(address);
  }

  /// Null if there is none yet.
  Record* find(std::uintptr_t address) const {
    // Pairs with the store in `insert`.
    for (std::uint32_t at = bucket_of(address).load(std::memory_order_acquire); at != 0;
         at = entries_[at].next) {
      if (entries_[at].address == address) return &entries_[at].record;
    }
    return nullptr;
  }

  std::span<Entry> entries() const { return {entries_.data() + 1, count_.load()}; }

 private:
  std::atomic<std::uint32_t>& bucket_of(std::uintptr_t address) const {
    return buckets_[address * 0x9e3779b97f4a7c15 >> (64 - bucket_bits_)];
  }

  [[gnu::noinline]] Record& insert(std::uintptr_t address) {
    const std::scoped_lock lock(mutex_);
    if (Record* record = find(address)) return *record;
    if (count_ == capacity_) fail_with("more than {} {}", capacity_, contents_);
    std::atomic<std::uint32_t>& bucket = bucket_of(address);
    const std::uint32_t at = count_ + 1;
    entries_[at].address = address;
    entries_[at].next = bucket.load(std::memory_order_relaxed);
    bucket.store(at, std::memory_order_release);
    count_ = at;
    return entries_[at].record;
  }

  std::string_view contents_;
  std::size_t capacity_;
  int bucket_bits_;
  Mutex mutex_;
  LazyArray<std::atomic<std::uint32_t>> buckets_;
  LazyArray<Entry> entries_;
  std::atomic<std::uint32_t> count_{0};
};

}  // namespace edgedsm

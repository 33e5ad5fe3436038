// A node's record for each lock, barrier or condition that it has met, found by its address.
// The objects themselves are never touched, so making one costs no fault and no message.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "base/failure.hpp"
#include "base/thread.hpp"

namespace edgedsm {

/// Records start as zero bytes, and never move. Finding one takes no lock. So if records are erased
/// meanwhile, `find` may miss one, and a record that was found may have become another address's.
template <class Record>
class AddressTable {
 public:
  /// `capacity` is a power of two, and at least 128. `contents` is for the message when it is full.
  AddressTable(Waiter& waiter, std::size_t capacity,
               std::string_view contents = "locks, barriers or conditions at different addresses")
      : contents_(contents),
        capacity_(capacity),
        bucket_bits_(std::countr_zero(capacity / 8)),
        mutex_(waiter),
        buckets_(capacity / 8),
        entries_(capacity + 1),
        used_(capacity / 64 + 1) {}

  Record& operator[](std::uintptr_t address) {
    Record* record = find(address);
    return record != nullptr ? *record : insert(address);
  }

  /// Null if there is none.
  Record* find(std::uintptr_t address) const {
    // Pairs with the store in `insert`.
    for (std::uint32_t at = bucket_of(address).load(std::memory_order_acquire); at != 0;
         at = entries_[at].next) {
      if (entries_[at].address == address) return &entries_[at].record;
    }
    return nullptr;
  }

  void erase(std::uintptr_t address) {
    const std::scoped_lock lock(mutex_);
    std::atomic<std::uint32_t>* link = &bucket_of(address);
    while (*link != 0 && entries_[*link].address != address) link = &entries_[*link].next;
    const std::uint32_t at = *link;
    if (at == 0) return;
    *link = entries_[at].next.load();
    std::construct_at(&entries_[at]);
    used_[at / 64] &= ~(std::uint64_t{1} << at % 64);
    first_free_ = std::min(first_free_, at);
    --count_;
  }

  /// Gives back the memory of the records that have been erased.
  void trim() {
    const std::scoped_lock lock(mutex_);
    for (std::size_t word = 0; word * 64 < places_; ++word) {
      const std::size_t first = word * 64;
      while (word * 64 < places_ && used_[word] == 0) ++word;
      const std::size_t end = std::min(word * 64, entries_.size());
      entries_.trim(std::as_writable_bytes(std::span(&entries_[first], end - first)));
    }
  }

  std::size_t size() const { return count_; }
  /// Every record is in a place below this.
  std::size_t places() const { return places_; }
  /// Calls `visit(address, record)` for each record in those places. It may erase that record.
  void for_each(std::size_t first, std::size_t end, const auto& visit) const {
    for (std::size_t at = first; at < std::min(end, places()); ++at) {
      if (is_used(at)) visit(entries_[at].address.load(), entries_[at].record);
    }
  }

 private:
  struct Entry {
    std::atomic<std::uintptr_t> address;
    std::atomic<std::uint32_t> next;
    Record record;
  };

  bool is_used(std::size_t at) const { return (used_[at / 64] >> at % 64 & 1) != 0; }
  /// Neighbours in an array of locks get neighbouring buckets, and so share cache lines.
  std::atomic<std::uint32_t>& bucket_of(std::uintptr_t address) const {
    const std::size_t of_block = address / 256 * 0x9e3779b97f4a7c15 >> (64 - bucket_bits_);
    return buckets_[(of_block + address % 256 / 4 + address % 4 * 64) & (buckets_.size() - 1)];
  }

  [[gnu::noinline]] Record& insert(std::uintptr_t address) {
    const std::scoped_lock lock(mutex_);
    if (Record* record = find(address)) return *record;
    if (count_ == capacity_) fail_with("more than {} {}", capacity_, contents_);
    while (is_used(first_free_))
      first_free_ += ~used_[first_free_ / 64] == 0 ? 64 - first_free_ % 64 : 1;
    const std::uint32_t at = first_free_++;
    std::atomic<std::uint32_t>& bucket = bucket_of(address);
    entries_[at].address.store(address, std::memory_order_relaxed);
    entries_[at].next.store(bucket, std::memory_order_relaxed);
    bucket.store(at, std::memory_order_release);
    used_[at / 64] |= std::uint64_t{1} << at % 64;
    places_.store(std::max<std::size_t>(places_, at + 1), std::memory_order_release);
    ++count_;
    return entries_[at].record;
  }

  std::string_view contents_;
  std::size_t capacity_;
  int bucket_bits_;
  Mutex mutex_;
  LazyArray<std::atomic<std::uint32_t>> buckets_;
  /// Place zero stands for none.
  LazyArray<Entry> entries_;
  LazyArray<std::atomic<std::uint64_t>> used_;
  /// No place below this one is free.
  std::uint32_t first_free_ = 1;
  std::atomic<std::size_t> places_{0};
  std::atomic<std::size_t> count_{0};
};

}  // namespace edgedsm

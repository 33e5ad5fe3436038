// Memory for everything that queues, so that the data path never calls malloc.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <new>
#include <utility>

#include "core/invariant.hpp"

namespace multiedge {

/// Blocks of a few sizes, cut from slabs that are mapped on demand and kept until the end.
class Pool {
 public:
  static constexpr std::array<std::size_t, 5> block_bytes{64, 256, 2048, 9216, 81 * 1024};

  /// `exhausted` is called, and must not return, if the system has no memory left.
  Pool(std::size_t limit_bytes, std::function<void()> exhausted);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// Whether new work of that size may be taken on. Work under way is never refused memory: the
  /// windows bound it.
  bool admits(std::size_t bytes) const {
    return bytes <= limit_bytes_ && used_bytes() <= limit_bytes_ - bytes;
  }
  std::size_t limit_bytes() const { return limit_bytes_; }
  std::size_t used_bytes() const { return used_bytes_.load(std::memory_order_relaxed); }
  /// The memory that a request for `bytes` takes.
  static std::size_t rounded(std::size_t bytes) { return block_bytes[size_class(bytes)]; }

  void* allocate(std::size_t bytes);
  void release(void* block, std::size_t bytes);

  /// Zeroed memory outside the slabs and the limit, which the caller must `munmap`.
  void* map(std::size_t bytes) const;

  class Batch;

  template <class T, class... Arguments>
  T* make(Arguments&&... arguments) {
    static_assert(sizeof(T) <= block_bytes.back());
    return new (allocate(sizeof(T))) T{std::forward<Arguments>(arguments)...};
  }
  /// What `place` points to, which the first thread to ask makes.
  template <class T, class... Arguments>
  T& find_or_make(std::atomic<T*>& place, Arguments&&... arguments) {
    T* found = place.load();
    if (found != nullptr) return *found;
    T* made = make<T>(std::forward<Arguments>(arguments)...);
    if (place.compare_exchange_strong(found, made)) return *made;
    destroy(made);
    return *found;
  }
  template <class T>
  void destroy(T* object) {
    object->~T();
    release(object, sizeof(T));
  }

 private:
  /// Free blocks of one size. A few of them hold the addresses of the others, which are mostly out
  /// of the cache and so are not touched. A free block is poisoned, for AddressSanitizer.
  class FreeList {
   public:
    bool empty() const { return top_ == nullptr; }
    void push(void* block, std::size_t size);
    void* pop();
    /// Takes all the blocks of `other`, which must have some.
    void splice(FreeList& other);

   private:
    struct Shelf;
    Shelf* top_ = nullptr;
    Shelf* bottom_ = nullptr;
  };
  struct Slab {
    Slab* next;
  };

  static std::size_t size_class(std::size_t bytes) {
    invariant(bytes <= block_bytes.back(), "a request fits the pool's largest block");
    std::size_t found = 0;
    while (block_bytes[found] < bytes) ++found;
    return found;
  }
  /// These need the mutex.
  void* take(std::size_t size);
  void add_slab();

  const std::size_t limit_bytes_;
  const std::function<void()> exhausted_;
  std::atomic<std::size_t> used_bytes_ = 0;
  std::mutex mutex_;
  std::array<FreeList, block_bytes.size()> free_;
  Slab* slabs_ = nullptr;
  std::byte* uncut_ = nullptr;
  std::size_t uncut_bytes_ = 0;
};

/// Lets a loop over many frames take the pool's mutex once. It is for one thread, and holds the
/// blocks that are released through it until it ends.
class Pool::Batch {
 public:
  explicit Batch(Pool& pool) : pool_(pool) {}
  ~Batch() {
    if (held_bytes_ != 0) give_back();
  }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  /// `expected` is how many of that size the caller may want, this one included.
  void* allocate(std::size_t bytes, std::size_t expected);
  void release(void* block, std::size_t bytes) { hold(block, size_class(bytes)); }

 private:
  void hold(void* block, std::size_t size);
  void give_back();

  Pool& pool_;
  std::array<FreeList, block_bytes.size()> held_;
  std::size_t held_bytes_ = 0;
};

}  // namespace multiedge

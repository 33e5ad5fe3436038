// A thin C++ layer over edgedsm.h.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "edgedsm/edgedsm.h"

namespace edgedsm {

/// Shared memory for `count` objects, not initialised and so not yet touched.
template <class T>
T* allocate(std::size_t count, const char* name = nullptr, int placement = EDSM_FIRST_TOUCH) {
  static_assert(alignof(T) <= 4096);
  if (count > std::numeric_limits<std::size_t>::max() / sizeof(T)) {
    throw std::bad_array_new_length();
  }
  const std::size_t bytes = count * sizeof(T);
  // A block of a page or more is page-aligned, which serves over-aligned types too.
  return static_cast<T*>(
      edsm_alloc(alignof(T) > 16 && bytes < 4096 ? 4096 : bytes, name, placement));
}

/// One object, constructed in shared memory.
template <class T, class... Arguments>
T* make_shared_object(Arguments&&... arguments) {
  return new (allocate<T>(1)) T(std::forward<Arguments>(arguments)...);
}

template <class T>
void destroy(T* object) {
  object->~T();
  edsm_free(object);
}

/// Puts a standard container's elements in shared memory.
template <class T>
struct Allocator {
  using value_type = T;
  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>& /*other*/) {}
  T* allocate(std::size_t count) { return edgedsm::allocate<T>(count); }
  void deallocate(T* block, std::size_t /*count*/) { edsm_free(static_cast<void*>(block)); }
  friend bool operator==(const Allocator&, const Allocator&) { return true; }
};

template <class T>
using Vector = std::vector<T, Allocator<T>>;

/// Runs `body(worker)` on each of `workers` workers. The closure is copied to shared memory:
/// capture by value, since a reference to the caller's stack means nothing on another node.
template <class Body>
void run(int workers, Body body) {
  Body* shared = make_shared_object<Body>(std::move(body));
  edsm_run(
      workers, [](void* closure) { (*static_cast<const Body*>(closure))(edsm_worker()); }, shared);
  destroy(shared);
}

/// Works with `std::scoped_lock` and `std::unique_lock` as well as with `Guard`.
class Lock {
 public:
  void lock() { edsm_lock(&lock_); }
  void unlock() { edsm_unlock(&lock_); }
  edsm_lock_t* handle() { return &lock_; }

 private:
  edsm_lock_t lock_{};
};

class Guard {
 public:
  explicit Guard(Lock& lock) : lock_(lock) { lock_.lock(); }
  ~Guard() { lock_.unlock(); }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

 private:
  Lock& lock_;
};

class Barrier {
 public:
  void wait(int workers) { edsm_barrier(&barrier_, workers); }

 private:
  edsm_barrier_t barrier_{};
};

class Condition {
 public:
  template <class Predicate>
  void wait(Lock& held, Predicate ready) {
    while (!ready()) edsm_cond_wait(&cond_, held.handle());
  }
  void signal() { edsm_cond_signal(&cond_); }
  void broadcast() { edsm_cond_broadcast(&cond_); }

 private:
  edsm_cond_t cond_{};
};

class Semaphore {
 public:
  void post() { edsm_semaphore_post(&semaphore_); }
  void wait() { edsm_semaphore_wait(&semaphore_); }

 private:
  edsm_semaphore_t semaphore_{};
};

/// Stands in for `std::atomic`, which does not work across nodes.
template <class T>
class Atomic {
  static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= 8 &&
                std::has_single_bit(sizeof(T)) && std::endian::native == std::endian::little);

 public:
  constexpr Atomic(T initial = T{}) : value_(initial) {}
  T load() const { return from_bits(edsm_atomic_load(&value_, sizeof(T))); }
  void store(T value) { exchange(value); }
  T exchange(T value) { return from_bits(edsm_atomic_exchange(&value_, sizeof(T), bits(value))); }
  /// On failure, `expected` becomes the value found.
  bool compare_exchange(T& expected, T value) {
    const std::uint64_t wanted = bits(expected);
    const std::uint64_t found = edsm_atomic_compare_swap(&value_, sizeof(T), wanted, bits(value));
    expected = from_bits(found);
    return found == wanted;
  }
  T fetch_add(T addend)
    requires std::is_arithmetic_v<T>
  {
    if constexpr (std::is_integral_v<T>) {
      return from_bits(edsm_atomic_fetch_add(&value_, sizeof(T), bits(addend)));
    } else {
      T old = load();
      while (!compare_exchange(old, old + addend)) {
      }
      return old;
    }
  }

 private:
  static std::uint64_t bits(T value) {
    std::uint64_t word = 0;
    std::memcpy(&word, static_cast<const void*>(&value), sizeof(T));
    return word;
  }
  static T from_bits(std::uint64_t word) {
    T value;
    std::memcpy(static_cast<void*>(&value), &word, sizeof(T));
    return value;
  }

  alignas(sizeof(T)) T value_;
};

}  // namespace edgedsm

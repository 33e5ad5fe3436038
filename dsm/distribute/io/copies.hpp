// Shared copies of what is private to a node: a call's buffers, and the C library's results.
#pragma once

#include <algorithm>
#include <cstring>

#include "edgedsm/edgedsm.h"
#include "linux/libc/copies.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

class SharedRoom {
 public:
  explicit SharedRoom(std::size_t bytes) : data_(edsm_malloc(std::max<std::size_t>(bytes, 1))) {}
  ~SharedRoom() { edsm_free(data_); }
  SharedRoom(const SharedRoom&) = delete;
  SharedRoom& operator=(const SharedRoom&) = delete;

  void* data() const { return data_; }

 private:
  void* data_;
};
using SharedCopy = BufferCopy<SharedRoom>;

/// Replaces a private block of `malloc`'s with a shared one that the program may free. Leaves null
/// and a shared block as they are.
void* shared_block(void* block);
template <class T>
void share_block(T*& block) {
  block = static_cast<T*>(shared_block(static_cast<void*>(block)));
}

/// A copy that is never freed. Equal bytes share one, so a loop of calls does not fill the heap.
void* lasting_bytes(const void* data, std::size_t bytes);
/// The same for a string, unless it is null or in the program's own memory.
char* lasting_copy(const char* text);

/// Stands in for a static buffer of the C library's, which the next call overwrites. Each thread
/// has its own, and it lasts for as long as the thread's worker.
class ReusedBlock {
 public:
  /// Forgets its contents if it has to grow.
  void* with_room(std::size_t bytes);
  void* holding(const void* data, std::size_t bytes) {
    return std::memcpy(with_room(bytes), data, bytes);
  }
  std::size_t bytes() const { return bytes_; }

 private:
  void* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace edgedsm::distribute
#pragma GCC visibility pop

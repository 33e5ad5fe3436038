// Stand-ins for a call's buffer, in shared or in private memory.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/failure.hpp"
#include "edgedsm/edgedsm.h"

namespace edgedsm::distribute {

/// Starts with the original's bytes, and gives back at its end what has changed. So the original
/// may be read-only if the call only reads.
template <class Room>
class BufferCopy {
 public:
  BufferCopy(void* original, std::size_t bytes) : original_(original), bytes_(bytes) {
    const int error = errno;
    data_ = room_.take(bytes);
    std::memcpy(data_, original, bytes);
    errno = error;
  }
  ~BufferCopy() {
    const int error = errno;
    if (std::memcmp(original_, data_, bytes_) != 0) std::memcpy(original_, data_, bytes_);
    room_.give_back(data_);
    errno = error;
  }
  BufferCopy(const BufferCopy&) = delete;
  BufferCopy& operator=(const BufferCopy&) = delete;

  void* data() const { return data_; }

 private:
  void* original_;
  std::size_t bytes_;
  Room room_;
  void* data_;
};

struct SharedRoom {
  static void* take(std::size_t bytes) { return edsm_malloc(std::max<std::size_t>(bytes, 1)); }
  static void give_back(void* data) { edsm_free(data); }
};

/// For use on a private stack. A small copy needs no malloc, which a signal handler must not call.
class PrivateRoom {
 public:
  void* take(std::size_t bytes) {
    void* const data = bytes <= small_.size() ? small_.data() : std::malloc(bytes);
    if (data == nullptr) fail_with("no room for a private copy of {} shared bytes", bytes);
    return data;
  }
  void give_back(void* data) {
    if (data != small_.data()) std::free(data);
  }

 private:
  alignas(std::max_align_t) std::array<char, 256> small_;
};

using SharedCopy = BufferCopy<SharedRoom>;
using PrivateCopy = BufferCopy<PrivateRoom>;

/// The program may free it.
inline char* shared_text(const char* text) {
  const std::size_t bytes = std::strlen(text) + 1;
  return static_cast<char*>(std::memcpy(edsm_malloc(bytes), text, bytes));
}

}  // namespace edgedsm::distribute

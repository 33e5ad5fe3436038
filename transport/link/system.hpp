// Owners of descriptors and mappings, and errors from system calls.
#pragma once

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "multiedge/types.hpp"

namespace multiedge {

/// Returns `result`, or throws `errno` with what could not be done.
inline int checked(int result, const std::string& failure) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), failure);
  return result;
}

template <class Value>
void set_option(int socket, int level, int option, const Value& value, const std::string& failure) {
  checked(setsockopt(socket, level, option, &value, sizeof value), failure);
}

class Descriptor {
 public:
  Descriptor(int result, const std::string& failure) : fd_(checked(result, failure)) {}
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  int get() const { return fd_; }

 private:
  int fd_;
};

class Mapping {
 public:
  /// Shares `fd`'s memory or, without one, maps private pages that are touched lazily.
  Mapping(std::size_t bytes, const std::string& failure, int fd = -1) : bytes_(bytes) {
    start_ = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                  fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
    checked(start_ == MAP_FAILED ? -1 : 0, failure);
  }
  ~Mapping() { munmap(start_, bytes_); }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  std::byte* data() const { return static_cast<std::byte*>(start_); }

 private:
  void* start_;
  std::size_t bytes_;
};

}  // namespace multiedge

// Socket options, and an owned mapping.
#pragma once

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "multiedge/descriptor.hpp"
#include "multiedge/types.hpp"

namespace multiedge {

template <class Value>
void set_option(int socket, int level, int option, const Value& value, const std::string& failure) {
  checked(setsockopt(socket, level, option, &value, sizeof value), failure);
}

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

// An owned file descriptor, and errors from system calls.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace multiedge {

/// Passes on a system call's result, or throws `errno` with what could not be done.
template <class Result>
Result checked(Result result, std::string_view failure) {
  const int error = errno;
  if (result < 0) throw std::system_error(error, std::generic_category(), std::string(failure));
  return result;
}

class Descriptor {
 public:
  Descriptor() = default;
  /// Is empty if `number` is negative.
  explicit Descriptor(int number) : number_(number) {}
  /// Takes the result of a system call, and throws if that failed.
  Descriptor(long result, std::string_view failure)
      : number_(static_cast<int>(checked(result, failure))) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  void close() {
    if (number_ >= 0) ::close(release());
  }

 private:
  int number_ = -1;
};

}  // namespace multiedge

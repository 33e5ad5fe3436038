// Descriptors and errors, as every part of the command uses them.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace edgedsm::command {

/// Exit statuses, as shells and timeout(1) use them.
namespace status {
inline constexpr int failure = 1;
inline constexpr int usage = 2;
inline constexpr int timeout = 124;
inline constexpr int not_executable = 126;
inline constexpr int not_found = 127;
constexpr int of_signal(int signal) { return 128 + signal; }
}  // namespace status

/// An error with its own exit status. `std::invalid_argument` gives `status::usage`.
class Error : public std::runtime_error {
 public:
  Error(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

/// Passes on a system call's result, or throws with `errno`.
template <class Result>
Result checked(Result result, const char* failure) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), failure);
  return result;
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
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

}  // namespace edgedsm::command

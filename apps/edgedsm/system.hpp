// Descriptors and errors, as every part of the command uses them.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include "multiedge/descriptor.hpp"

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

using multiedge::checked;
using multiedge::Descriptor;

}  // namespace edgedsm::command

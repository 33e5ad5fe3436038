// An owned file descriptor.
#pragma once

#include <unistd.h>

#include <string_view>

#include "base/failure.hpp"

namespace edgedsm {

class Descriptor {
 public:
  /// Takes the result of the system call `what`, and throws if that failed.
  Descriptor(long result, std::string_view what) : descriptor_(static_cast<int>(result)) {
    if (result < 0) throw_errno(what);
  }
  ~Descriptor() { close(descriptor_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

}  // namespace edgedsm

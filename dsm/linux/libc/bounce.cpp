#include "linux/libc/bounce.hpp"

#include <sys/mman.h>

#include "linux/libc/copies.hpp"
#include "linux/memory/address_space.hpp"
#include "linux/process.hpp"

namespace edgedsm::bounce {

namespace {

/// Whether the call has returned one of its arguments, which needs no finish.
bool returns_buffer(const Signature& signature, Register result, const Registers& passed) {
  for (std::size_t at = 0; at < passed.size(); ++at) {
    const Parameter& parameter = signature.parameters[at];
    if (parameter.can_be_copied() && result != 0 && result == passed[at]) return true;
  }
  return false;
}

}  // namespace

bool is_shared(const volatile void* address) {
  // A job of one node never protects a page.
  return process.memory != nullptr && process.memory->page_of(address).has_value() &&
         process.job->nodes() > 1;
}

std::size_t largest_copy() { return process.memory_bound / 4; }

Register call_as_described(const char* name, void* function, const Signature& signature,
                           const Registers& given) {
  if (function == nullptr) fail_with("this host's C library has no {}", name);
  for (std::size_t at = 0; at < given.size(); ++at) {
    if (signature.parameters[at].can_be_copied() && is_shared(pointer_in<void>(given[at])))
      return call_on_private_copies(function, signature, given);
  }
  return signature.call(function, given);
}

Buffer::Buffer(std::size_t bytes) : bytes_(bytes) {
  data_ = small_.data();
  if (bytes <= small_.size()) return;
  void* const mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) {
    fail_with("no room for a private copy of {} shared bytes, which a system call needs", bytes);
  }
  data_ = static_cast<char*>(mapped);
}

Buffer::~Buffer() {
  if (data_ != small_.data()) munmap(data_, bytes_);
}

}  // namespace edgedsm::bounce

// Out of line, so that a call with private arguments has no buffers on its stack.
[[gnu::noinline]] edgedsm::Register edgedsm::call_on_private_copies(void* function,
                                                                    const Signature& signature,
                                                                    const Registers& given) {
  return with_copies<bounce::Buffer>(
      signature, given,
      [](const Parameter& parameter, void* address) {
        return !parameter.safe_if_shared && bounce::is_shared(address);
      },
      [&](const Registers& passed) {
        const Register result = signature.call(function, passed);
        if (signature.result == nullptr || bounce::returns_buffer(signature, result, passed))
          return result;
        const int error = errno;
        const Register finished = signature.result(result, passed);
        errno = error;
        return finished;
      });
}
